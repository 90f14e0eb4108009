"""Each kind of wait takes 600 s. It prints its name, and how long it took by Python's own clock."""

import asyncio
import contextlib
import ctypes
import multiprocessing
import os
import queue
import select
import signal
import socket
import struct
import subprocess
import threading
import time

LIBC = ctypes.CDLL(None)
NEVER, _KEPT_OPEN = os.pipe()


def sleep():
    time.sleep(600)


def by_select():
    assert select.select([NEVER], [], [], 600) == ([], [], [])


def by_poll():
    (poll := select.poll()).register(NEVER)
    assert poll.poll(600_000) == []


def by_epoll():
    assert select.epoll().poll(600) == []


def event():
    assert not threading.Event().wait(600)


def from_queue():
    with contextlib.suppress(queue.Empty):
        queue.Queue().get(timeout=600)


def semaphore_on_the_wall_clock():
    assert not multiprocessing.Semaphore(0).acquire(timeout=600)


def in_asyncio():
    asyncio.run(asyncio.sleep(600))


def for_a_child():
    with contextlib.suppress(subprocess.TimeoutExpired):
        subprocess.run(["sleep", "infinity"], capture_output=True, timeout=600)


def on_a_socket():
    ours, _theirs = socket.socketpair()
    ours.settimeout(600)
    with contextlib.suppress(TimeoutError):
        ours.recv(1)


def for_a_signal():
    assert signal.sigtimedwait([signal.SIGUSR1], 600) is None


def alarm():
    signal.alarm(900)
    time.sleep(100)
    assert signal.alarm(500) == 800
    signal.pause()


def interval_timer():
    signal.setitimer(signal.ITIMER_REAL, 200, 200)
    for _ in range(3):
        signal.pause()
    assert signal.setitimer(signal.ITIMER_REAL, 0)[1] == 200


def timer_on_a_descriptor():
    fd = LIBC.timerfd_create(time.CLOCK_REALTIME, 0)
    assert LIBC.timerfd_settime(fd, 1, struct.pack("4q", 0, 0, int(time.time()) + 601, 0), None) == 0
    assert os.read(fd, 8) == struct.pack("Q", 1)


def sleep_that_a_handler_breaks_into():
    signal.alarm(200)
    left = ctypes.create_string_buffer(16)
    assert LIBC.nanosleep(struct.pack("qq", 600, 0), left) == -1
    assert LIBC.nanosleep(left, None) == 0


def poll_that_an_ignored_signal_breaks_into():
    with subprocess.Popen(["sleep", "300"]):
        assert LIBC.poll(None, 0, 600_000) == 0


def woken_before_its_time():
    threading.Timer(600, (done := threading.Event()).set).start()
    assert done.wait(5000)


signal.signal(signal.SIGALRM, lambda *_: None)
for kind in [value for value in globals().values() if getattr(value, "__module__", None) == "__main__"]:
    began, began_on_wall = time.monotonic(), time.time()
    kind()
    assert abs((time.monotonic() - began) - (time.time() - began_on_wall)) < 1
    print(kind.__name__, round(time.monotonic() - began))
