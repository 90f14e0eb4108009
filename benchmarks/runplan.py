"""Measures `runplan`, each figure beside its floor from the same run."""

import json
import re
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

import requests

from benchmarks.common import (
    DONE,
    RUNPLAN,
    STAMP_AND_FAIL,
    collector,
    cost,
    long_journal,
    median_and_p99,
    project,
    scratch,
)


def exit_to_block(folder: Path) -> None:
    root = project(folder, STAMP_AND_FAIL, 300)
    with subprocess.Popen([*RUNPLAN, "run", "plan.jsonl"], cwd=root, stdout=subprocess.PIPE, text=True) as runplan:
        assert runplan.stdout
        stamps = (re.search(r" blocked: .*stderr: (\d+)", line) for line in runplan.stdout)
        ours = [(time.time_ns() - int(stamp[1])) / 1e6 for stamp in stamps if stamp]
    floor = []
    for _ in ours:
        stamp = subprocess.run(["claude"], capture_output=True).stderr
        floor.append((time.time_ns() - int(stamp)) / 1e6)
    for name, delays in (("agent exit to block on screen", ours), ("  floor, a bare wait for the exit", floor)):
        print(f"{name}: {median_and_p99(delays)}")


def big_journal(folder: Path) -> None:
    journal = long_journal(folder, 1000, 1_000_000)
    root = journal.parents[2]
    seconds, megabytes = cost([*RUNPLAN, "status"], root)
    floor, _ = cost([sys.executable, "-c", f"import json\nfor line in open({str(journal)!r}): json.loads(line)"], root)
    print(f"status of 1M events: {seconds:.2f} s, {megabytes:.0f} MB; {seconds / floor:.2f} times a json.loads loop")

    with collector(root) as url, requests.Session() as session:
        session.trust_env = False
        times = [session.get(f"{url}/runs/{journal.parent.name}").elapsed.total_seconds() * 1000 for _ in range(21)]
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


def runs_of_checks(folder: Path) -> None:
    """A project's tests may take minutes, so each further run of them is what a user waits for."""
    tasks = 8
    for jobs, situation in ((1, "on an unmoved branch"), (4, "with 4 jobs, whose landings move the branch")):
        root, tally = project(folder, DONE, tasks), folder / f"checks-with-{jobs}-jobs"
        meta = json.dumps({"type": "meta", "checks": [f"echo ran >> {shlex.quote(str(tally))}"]})
        plan = root / "plan.jsonl"
        plan.write_text(f"{meta}\n{plan.read_text()}")
        cost([*RUNPLAN, "run", "plan.jsonl", "--jobs", str(jobs)], root)
        print(f"runs of a task's checks {situation}: {len(tally.read_text().splitlines()) / tasks:.2f}")


def main() -> None:
    for measure in (exit_to_block, runs_of_checks, big_journal, memory):
        with scratch() as folder:
            measure(folder)
