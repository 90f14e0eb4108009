"""Each kind of wait, in each runtime, is skipped and seems to the program to have taken its time."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.kept_time import needs_the_clock, on_the_clock

pytestmark = needs_the_clock

PROGRAMS = Path(__file__).parent / "programs"


def command_for(runtime, folder):
    if not shutil.which(runtime):
        pytest.skip(f"{runtime} is not installed")
    if runtime == "go":
        env = os.environ | {"CGO_ENABLED": "0", "GOCACHE": str(folder / "cache")}
        subprocess.run(["go", "build", "-o", "waits", PROGRAMS / "waits.go"], cwd=folder, env=env, check=True)
    elif runtime == "rustc":
        subprocess.run(["rustc", "-o", "waits", PROGRAMS / "waits.rs"], cwd=folder, check=True)
    scripts = {"bash": "waits.sh", sys.executable: "waits.py", "node": "waits.mjs", "bun": "waits.mjs"}
    return [runtime, PROGRAMS / scripts[runtime]] if runtime in scripts else ["./waits"]


@pytest.mark.parametrize(
    ("runtime", "kinds"),
    [("bash", 9), pytest.param(sys.executable, 17, id="python"), ("node", 7), ("bun", 7), ("go", 5), ("rustc", 5)],
)
def test_each_kind_of_wait_takes_its_time(runtime, kinds, tmp_path):
    printed = on_the_clock(
        command_for(runtime, tmp_path), tmp_path, calm="beside an agent" * (runtime in ("node", "bun"))
    )
    took = dict(line.split() for line in printed.splitlines())
    assert len(took) == kinds
    # These two poll, so their timers come to be late: by a share of all the time that has gone by.
    latest = 1300 if runtime in ("node", "bun") else 660
    assert {kind: seconds for kind, seconds in took.items() if not 600 <= int(seconds) <= latest} == {}


def python(code, folder, **options):
    return on_the_clock([sys.executable, "-c", f"import os, subprocess, time\n{code}"], folder, **options).split()


def test_a_loop_that_counts_short_sleeps_gets_each_of_them(tmp_path):
    code = "began = time.time()\nfor _ in range(1200): time.sleep(0.1)\nprint(round(time.time() - began))"
    assert 120 <= int(python(code, tmp_path, calm="between calls")[0]) <= 140


def test_no_time_is_skipped_while_a_process_computes(tmp_path):
    code = """time.sleep(10)
print(subprocess.run(["sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"], timeout=50).returncode)"""
    assert python(code, tmp_path) == ["0"]


def test_no_time_is_skipped_while_a_terminal_or_tcp_has_data_on_its_way(tmp_path):
    code = """import select, socket, threading, tty
time.sleep(10)
def echo(fd):
    while data := os.read(fd, 2):
        os.write(fd, data[:1]), os.write(fd, data[1:])
ours, theirs = os.openpty()
tty.setraw(theirs)
server = socket.create_server(("127.0.0.1", 0))
client, peer = socket.create_connection(server.getsockname()), server.accept()[0]
for near, far, rounds in ((ours, theirs, 300), (client.fileno(), peer.fileno(), 8)):
    threading.Thread(target=echo, args=[far], daemon=True).start()
    for _ in range(rounds):
        os.write(near, b"ab")
        for _ in "ab":
            assert select.select([near], [], [], 1000)[0] and os.read(near, 1)
print("done")"""
    assert python(code, tmp_path) == ["done"]


def test_a_sockets_own_timeout_is_waited_out_and_not_passed_over(tmp_path):
    code = """import socket, struct, threading
time.sleep(10)
threading.Timer(5000, os._exit, [1]).start()
ours, theirs = socket.socketpair()
ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("qq", 0, 200_000))
try: ours.recv(1)
except BlockingIOError: print("timed-out", flush=True), os._exit(0)"""
    assert python(code, tmp_path) == ["timed-out"]


def test_a_long_write_is_not_cut_short_by_the_first_skip_or_by_an_ignored_signal(tmp_path):
    code = """from subprocess import PIPE, Popen
reader = Popen(["sh", "-c", "sleep 100; head -c 100000 >/dev/null; sleep 200; wc -c"], stdin=PIPE, bufsize=0)
exits_meanwhile = [Popen(["sleep", seconds]) for seconds in ("50", "150", "150")]
print(reader.stdin.write(bytes(300_000)), flush=True)
reader.communicate()"""
    assert python(code, tmp_path) == ["300000", "200000"]


def test_a_file_is_as_old_as_the_clock_says(tmp_path):
    script = """age() { echo $((($(date +%s) - $(stat -c %Y "$1") + 30) / 60)); }
touch before; age before; sleep 3600; touch after; age before; age after
sleep 600; age after; echo more >> before; age before
touch -d '5 minutes ago' set; age set; find . -type f -mmin -2"""
    assert on_the_clock(["bash", "-c", script], tmp_path).split() == ["0", "60", "0", "10", "0", "5", "./before"]


def test_a_log_that_was_just_written_never_looks_old(tmp_path):
    code = """with open("log", "w") as log:
    for _ in range(100):
        time.sleep(600)
        print("x", file=log, flush=True)
        print(round((time.time() - os.stat("log").st_mtime) / 60))"""
    assert set(python(code, tmp_path)) == {"0"}


def test_git_sees_no_change_in_a_file_that_has_none(tmp_path):
    script = """git init -q; git config user.name a; git config user.email a@localhost
for i in $(seq 15); do
  echo "$i" > file; git add file; git commit -qm x; sleep 100; git diff-index --quiet HEAD || echo dirty
done"""
    assert on_the_clock(["bash", "-c", script], tmp_path) == ""


def test_on_an_overloaded_machine_time_goes_slower_between_skips(tmp_path):
    code = """began, cpu = time.monotonic(), time.process_time()
while time.process_time() < cpu + 0.2: pass
print(time.monotonic() - began < 0.2)
time.sleep(600), open("file", "w").close()
print(round(time.monotonic() - began), round(time.time() - os.stat("file").st_mtime))"""
    assert python(code, tmp_path, slowness=7) == ["True", "600", "0"]
