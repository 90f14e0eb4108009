"""A harness that floods its output: the peak memory of our largest process, and the size of the bundle."""

import json
import os
import subprocess
import time
from pathlib import Path

import psutil

from benchmarks.common import CANARY, scratch

CALLS = "for n in $(seq {{ calls }}); do claude -p go </dev/null 2>&1; done"
ONE_CALL = "claude -p go </dev/null 2>&1"
LOG_LINES = "seq -f 'debug: polled the queue, and found %.0f jobs waiting' 1 inf"
FLOODS = {
    "two-byte lines": f"{ONE_CALL}; yes",
    "numbered lines": f"{ONE_CALL}; seq 1 inf",
    "one line": f"{ONE_CALL}; seq -s ' ' 1 inf",
    "repaints": f"{ONE_CALL}; seq -f '\x1b[2Kwaiting for the agent, %.0f ms' -s '\r' 1 inf",
    "30 MB, then a failure": f"{LOG_LINES} | head -n 550000; {CALLS}",
    "9 MB, kept whole": f"{LOG_LINES} | head -n 90000; head -c 4000000 /dev/zero | tr '\\0' x; echo; {CALLS}",
}
KEEPS = '[journal]\npath = "run.log"\n[transcript]\nfiles = ["agent.log"]\n'
_SAMPLE_S = 0.02


def peak_mb(process: subprocess.Popen[bytes]) -> float:
    """Sampled, since a case's fork is killed and not waited for. Linux's high-water mark misses nothing between."""
    peak_kb = 0
    while process.poll() is None:
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            peak_kb = max(peak_kb, _high_water_kb(member.pid))
        time.sleep(_SAMPLE_S)
    return peak_kb * 1024 / 1e6


def _high_water_kb(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    except (OSError, IndexError):
        return 0  # It has just ended.


def measure(name: str, io: str, is_logged: bool) -> None:
    script = f"({FLOODS[name]}) | tee run.log agent.log" if is_logged else FLOODS[name]
    profile = f'version = 1\nname = "flood"\nwork = "iterations"\ncommand = ["sh", "-c", {json.dumps(script)}]\n'
    with scratch() as folder:
        (folder / "flood.toml").write_text(profile + KEEPS if is_logged else profile)
        options = ["--engine", "flood.toml", "--io", io, "--out", "out", "--json", "r.json", "--html", "r.html"]
        began = time.monotonic()
        argv = [*CANARY, "run", "cause-on-stderr", "-n", "1", *options]
        memory_mb = peak_mb(subprocess.Popen(argv, cwd=folder, stdout=subprocess.DEVNULL))
        seconds = time.monotonic() - began
        bundle_mb = sum(path.stat().st_size for path in (folder / "out").rglob("*") if path.is_file()) / 1e6
        checks = json.loads((folder / "r.json").read_text())["results"][0]["checks"]
    red = [f"{check['check']} {check['verdict']}" for check in checks if check["verdict"] in ("fail", "unknown")]
    how = f"{io}, through tee" if is_logged else io
    print(f"{name} ({how}): {memory_mb:.0f} MB, a bundle of {bundle_mb:.1f} MB, {seconds:.0f} s; {red}", flush=True)


def main() -> None:
    if not os.path.exists("/proc/self/status"):
        print("not measured: this needs Linux")
        return
    for name in FLOODS:
        measure(name, "pty", is_logged=False)
        measure(name, "pipe", is_logged=True)
