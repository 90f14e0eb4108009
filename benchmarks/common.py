"""What the benchmarks share: ways to measure, and a repository for `runplan` whose agent is a line of shell."""

import contextlib
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

from canary.execution.cases import load
from canary.spec import DEFAULT_AGENT, Case
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios

CANARY = [sys.executable, "-m", "canary.cli.main"]
RUNPLAN = [sys.executable, "-m", "canary.cli.runplan"]
DONE = """echo x > $RUNPLAN_TASK_ID; echo '{"type":"result","subtype":"success","result":"STATUS: done"}'"""
STAMP_AND_FAIL = f"""exec {sys.executable} -IS -c 'import time, posix
posix.write(2, b"%d" % time.time_ns()); posix._exit(1)'"""

# Linux counts the memory of the process that forked, so a small one does that.
_MEASURE = """import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(status, usage.ru_maxrss)"""


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A folder that is first on PATH, where nothing else can be a `claude`. The clones of `runplan` go there too."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, XDG_STATE_HOME=folder):
        os.environ["PATH"] = f"{folder}:/usr/bin:/bin"
        yield Path(folder)


def case_of(scenario: str, harness: str = "reference") -> Case:
    return Case(load(find_scenarios([scenario])[0]), load_profile(harness), "pipe", DEFAULT_AGENT, 0)


def project(folder: Path, agent: str, tasks: int) -> Path:
    """A repository with a plan, and a `claude` beside it that is the given shell."""
    root = Path(tempfile.mkdtemp(dir=folder))
    (folder / "claude").write_text(f"#!/bin/sh\n{agent}\n")
    (folder / "claude").chmod(0o755)
    lines = (json.dumps({"type": "task", "id": f"t{n}", "desc": "x", "verify": ["true"]}) for n in range(tasks))
    (root / "plan.jsonl").write_text("\n".join(lines))
    (root / "runplan.toml").write_text("ladder = []\nreview = false\njobs = 1\n")
    begin = "git init -q && git -c user.name=b -c user.email=b@b commit -q --allow-empty -m 0"
    subprocess.run(begin, shell=True, cwd=root, check=True)
    return root


def long_journal(folder: Path, tasks: int, events: int) -> Path:
    """One real task's records for each task, and the rest heartbeats."""
    root = project(folder, DONE, 1)
    cost([*RUNPLAN, "run", "plan.jsonl"], root)
    (journal,) = root.glob(".runplan/*/journal.jsonl")
    first, *middle, last = map(json.loads, journal.read_text().splitlines())
    each, at = events // tasks, next(n for n, record in enumerate(middle) if record["kind"] == "attempt.heartbeat")
    middle[at:at] = [middle[at]] * (each - len(middle))
    with journal.open("w") as file:
        file.write(json.dumps({**first, "tasks": [f"t{n}" for n in range(tasks)]}) + "\n")
        for seq in range(events):
            ids = {"seq": seq + 2, "taskId": f"t{seq // each}", "attemptId": f"{first['runId']}.t{seq // each}.1"}
            file.write(json.dumps(middle[seq % each] | ids) + "\n")
        file.write(json.dumps({**last, "seq": events + 2}) + "\n")
    return journal


@contextlib.contextmanager
def collector(root: Path) -> Iterator[str]:
    with subprocess.Popen([*RUNPLAN, "serve"], cwd=root, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().split()[-1].removesuffix("/plans")
        finally:
            server.terminate()


def beside_the_other_version(args: list[str], cwd: Path, rounds: int) -> None:
    """If RELEASED_CANARY names one. Only its command is called, since its modules may have other names."""
    if other := os.environ.get("RELEASED_CANARY"):
        ours, theirs = medians_ms(rounds, lambda: cost([*CANARY, *args], cwd), lambda: cost([other, *args], cwd))
        print(f"  `canary {args[0]}` takes {ours:.0f} ms, {ours / theirs:.2f} times the other version's")


def cost(argv: list[str], cwd: Path) -> tuple[float, float]:
    """Seconds, and the peak memory of its largest process in MB."""
    began = time.monotonic()
    status, peak = subprocess.check_output([sys.executable, "-IS", "-c", _MEASURE, *argv], cwd=cwd).split()
    assert int(status) == 0, argv
    return time.monotonic() - began, int(peak) / (1e6 if sys.platform == "darwin" else 1e3)


def children_cpu_s() -> float:
    """What the processes that we started have used. One counts only once it has ended."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def medians_ms(rounds: int, *jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that a busy moment slows them all."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            began = time.perf_counter()
            job()
            taken.append((time.perf_counter() - began) * 1000)
    return [statistics.median(taken) for taken in times]


def median_and_p99(delays_ms: list[float]) -> str:
    cuts = statistics.quantiles(delays_ms, n=100, method="inclusive")
    return f"median {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms, of {len(delays_ms)}"
