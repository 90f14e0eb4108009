// Each kind of wait takes 600 s. It prints its name, and how long it took by Rust's own clock.
use std::sync::{mpsc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const LENGTH: Duration = Duration::from_secs(600);

fn took(name: &str, wait: impl FnOnce()) {
    let began = Instant::now();
    wait();
    println!("{} {:.0}", name, began.elapsed().as_secs_f64());
}

fn main() {
    took("sleep", || thread::sleep(LENGTH));
    took("park", || thread::park_timeout(LENGTH));
    took("condvar", || drop(Condvar::new().wait_timeout(Mutex::new(()).lock().unwrap(), LENGTH)));
    took("channel", || {
        let (_kept, never) = mpsc::channel::<()>();
        never.recv_timeout(LENGTH).unwrap_err();
    });
    took("thread", || thread::spawn(|| thread::sleep(LENGTH)).join().unwrap());
}
