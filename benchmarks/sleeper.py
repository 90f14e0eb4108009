"""A default run and `init` on the classic shell loop, which sleeps 2 s after each call.

With RELEASED_CANARY set to the `canary` command of another version, that one is measured too.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.common import CANARY, children_cpu_s
from canary.execution.scheduling.machine import Machine

PROFILE = Path(__file__).parent / "classic_loop" / "canary.toml"


class Measured(NamedTuple):
    wall_s: float
    cpu_s: float
    others_cpu_s: float  # What the rest of the machine used meanwhile.
    first_finding_s: float
    lines: int
    cases_run: int
    verdicts: dict[str, str]

    @property
    def cpu_ms_a_case(self) -> float:
        return 1000 * self.cpu_s / self.cases_run


def _machines_cpu_s() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def measure(canary: list[str]) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        argv = [*canary, "run", "--engine", str(PROFILE), "--json", "report.json"]
        began, ours, machines = time.monotonic(), children_cpu_s(), _machines_cpu_s()
        with subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE, text=True) as run:
            assert run.stdout
            lines = [(time.monotonic() - began, line) for line in run.stdout]
        wall_s, cpu_s = time.monotonic() - began, children_cpu_s() - ours
        others_cpu_s = max(0.0, _machines_cpu_s() - machines - cpu_s)
        results = json.loads(Path(folder, "report.json").read_text())["results"]
    first_s = next(at_s for at_s, line in lines if line.startswith(("found ", "FAIL ")))
    verdicts = {
        f"{check['check']} in {case['scenario']} [{case['io']}]": f"{check['verdict']} {check['codes']}"
        for case in results
        for check in case["checks"]
    }
    cases_run = sum(case["isolated"] is not None for case in results)
    return Measured(wall_s, cpu_s, others_cpu_s, first_s, len(lines), cases_run, verdicts)


def init_s(canary: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(PROFILE.with_name("loop.sh"), folder)
        Path(folder, "PROMPT.md").write_text("Do the next task. When all are done, say <promise>COMPLETE</promise>.")
        began = time.monotonic()
        subprocess.run([*canary, "init", "--", "bash", "loop.sh", "10"], cwd=folder, capture_output=True, check=True)
        return time.monotonic() - began


def show(name: str, run: Measured) -> None:
    floor_s = run.cpu_s / Machine().cores
    print(f"{name}: {run.cases_run} cases ran, and {run.lines} lines were printed")
    print(f"  first finding after {run.first_finding_s:.1f} s")
    print(f"  {run.wall_s:.1f} s in all: {run.wall_s / floor_s:.2f} times its CPU time divided by the cores")
    print(f"  {run.cpu_ms_a_case:.0f} ms of CPU a case, twins included")
    print(f"  other programs used {run.others_cpu_s / run.wall_s:.2f} cores meanwhile", flush=True)


def main() -> None:
    show("this version", ours := measure(CANARY))
    print(f"  `init` takes {(our_init_s := init_s(CANARY)):.1f} s")
    if command := os.environ.get("RELEASED_CANARY"):
        show("the other version", other := measure([command]))
        print(f"The run: {ours.wall_s / other.wall_s:.2f} times the other version's")
        print(f"The first finding: {ours.first_finding_s / other.first_finding_s:.2f} times")
        print(f"`init`: {our_init_s / init_s([command]):.2f} times")
        print(f"CPU a case: {ours.cpu_ms_a_case / other.cpu_ms_a_case:.2f} times the other version's")
        shared = ours.verdicts.keys() & other.verdicts.keys()
        differing = sorted(name for name in shared if ours.verdicts[name] != other.verdicts[name])
        print(f"{len(differing)} of the {len(shared)} verdicts that both gave differ")
