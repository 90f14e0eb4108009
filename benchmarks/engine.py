"""Measures `runplan`, each figure beside its floor from the same run."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import requests

RUNPLAN = [sys.executable, "-m", "canary.cli.runplan"]
DONE = """echo x > out; echo '{"type":"result","subtype":"success","result":"STATUS: done"}'"""
STAMP_AND_FAIL = f"""exec {sys.executable} -IS -c 'import time, posix
posix.write(2, b"%d" % time.time_ns()); posix._exit(1)'"""


def project(folder: Path, agent: str, tasks: int) -> Path:
    """A repository with a plan, and a `claude` beside it that is the given shell."""
    root = Path(tempfile.mkdtemp(dir=folder))
    (folder / "claude").write_text(f"#!/bin/sh\n{agent}\n")
    (folder / "claude").chmod(0o755)
    lines = (json.dumps({"type": "task", "id": f"t{n}", "desc": "x", "verify": ["true"]}) for n in range(tasks))
    (root / "plan.jsonl").write_text("\n".join(lines))
    (root / "runplan.toml").write_text("ladder = []\nreview = false\njobs = 1\n")
    subprocess.run(
        "git init -q && git -c user.name=b -c user.email=b@b commit -q --allow-empty -m 0",
        shell=True,
        cwd=root,
        check=True,
    )
    return root


def cost(argv: list[str], cwd: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    began = time.monotonic()
    process = subprocess.Popen(argv, cwd=cwd, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, argv
    return time.monotonic() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def exit_to_block(folder: Path) -> None:
    root = project(folder, STAMP_AND_FAIL, 300)
    with subprocess.Popen([*RUNPLAN, "run", "plan.jsonl"], cwd=root, stdout=subprocess.PIPE, text=True) as engine:
        assert engine.stdout
        stamps = (re.search(r" blocked: .*stderr: (\d+)", line) for line in engine.stdout)
        ours = [(time.time_ns() - int(stamp[1])) / 1e6 for stamp in stamps if stamp]
    floor = []
    for _ in ours:
        stamp = subprocess.run(["claude"], capture_output=True).stderr
        floor.append((time.time_ns() - int(stamp)) / 1e6)
    for name, delays in (("agent exit to block on screen", ours), ("  floor, a bare wait for the exit", floor)):
        cuts = statistics.quantiles(delays, n=100)
        print(f"{name}: median {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms, of {len(delays)}")


def big_journal(folder: Path) -> None:
    """1M events: one real task's records for each of 1,000 tasks, and the rest heartbeats."""
    root = project(folder, DONE, 1)
    cost([*RUNPLAN, "run", "plan.jsonl"], root)
    (journal,) = root.glob(".runplan/*/journal.jsonl")
    first, *middle, last = map(json.loads, journal.read_text().splitlines())
    at = next(index for index, record in enumerate(middle) if record["kind"] == "attempt.heartbeat")
    middle[at:at] = [middle[at]] * (1000 - len(middle))
    with journal.open("w") as file:
        file.write(json.dumps({**first, "tasks": [f"t{n}" for n in range(1000)]}) + "\n")
        for seq in range(1_000_000):
            file.write(json.dumps({**middle[seq % 1000], "seq": seq + 2, "taskId": f"t{seq // 1000}"}) + "\n")
        file.write(json.dumps({**last, "seq": 1_000_002}) + "\n")
    seconds, megabytes = cost([*RUNPLAN, "status"], root)
    floor, _ = cost([sys.executable, "-c", f"import json\nfor line in open({str(journal)!r}): json.loads(line)"], root)
    print(f"status of 1M events: {seconds:.2f} s, {megabytes:.0f} MB; {seconds / floor:.2f} times a json.loads loop")

    with subprocess.Popen([*RUNPLAN, "serve"], cwd=root, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        url = f"{server.stdout.readline().split()[-1]}/runs/{journal.parent.name}"
        with requests.Session() as session:
            session.trust_env = False
            times = [session.get(url).elapsed.total_seconds() * 1000 for _ in range(21)]
        server.terminate()
    print(f"API on that journal: first request {times[0]:.0f} ms, later ones {statistics.median(times[1:]):.1f} ms")


def memory(folder: Path) -> None:
    outputs = {
        "a quiet agent": "true",
        "20 MB of short lines": "yes 'a short line of output' | head -c 20000000; echo",
        "200 MB of short lines": "yes 'a short line of output' | head -c 200000000; echo",
        "one line of 70 MB": "printf '{'; head -c 70000000 /dev/zero | tr '\\0' x; echo",
    }
    for name, script in outputs.items():
        seconds, megabytes = cost([*RUNPLAN, "run", "plan.jsonl"], project(folder, f"{script}; {DONE}", 1))
        print(f"peak memory with {name}: {megabytes:.0f} MB, in {seconds:.1f} s")


if __name__ == "__main__":
    for measure in (exit_to_block, big_journal, memory):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["PATH"] = f"{scratch}:/usr/bin:/bin"
            measure(Path(scratch))
