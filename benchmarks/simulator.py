"""The simulator: its rate, the time to find the planted bugs, its gain over real processes, and its memory.

With RELEASED_CANARY set to the `canary` command of another version, the rate is compared with that one's.
"""

import gc
import itertools
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import five_task_runs
from benchmarks.common import CANARY, beside_the_other_version, children_cpu_s, cost, scratch
from canary.execution.jobs import Search
from canary.execution.one_case.case_runner import CaseRunner
from canary.spec import Case
from canary.spec.broken import broken_harnesses
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios

_ROUNDS = 5
_START_UPS = 20  # In a round.
_REPEATS = 5  # Of one simulated case, which is too short to time alone.
_SEEDS_A_JOB, _SEEDS_MAX = 25, 2000  # As in tests/runplan/simulator/test_finds.py.


def run_cpu_s() -> float:
    return float(subprocess.check_output([sys.executable, "-P", five_task_runs.__file__]))


def start_up_cpu_s() -> float:
    before_s = children_cpu_s()
    for _ in range(_START_UPS):
        subprocess.run([sys.executable, "-c", "pass"], check=True)
    return (children_cpu_s() - before_s) / _START_UPS


def rate() -> None:
    """The measures take turns, so that a busy moment slows them all."""
    rates, start_ups = [], []
    for _ in range(_ROUNDS):
        run_s = run_cpu_s()
        rates.append(1 / run_s)
        start_ups.append(run_s / start_up_cpu_s())
    print(f"five-task runs with checks: {statistics.median(rates):.0f} a second of CPU")
    print(f"  one takes {statistics.median(start_ups):.2f} times the CPU of `python -c pass`")


def first_failing_seed(runner: CaseRunner, harness: str) -> int:
    profile = load_profile(harness)
    for start in range(0, _SEEDS_MAX, _SEEDS_A_JOB):
        tally = runner.search(Search(start, start + _SEEDS_A_JOB), profile)
        if tally.sightings:
            return min(sighting.seed for sighting in tally.sightings)
    sys.exit(f"The bug {harness} was not found in {_SEEDS_MAX} seeds.")


def planted_bugs(folder: Path) -> None:
    """The time is that of the search, with its helper's start-up. Nothing is shrunk."""
    harnesses = [one for one in broken_harnesses().values() if one.family == "runplan"]
    planted = [
        harness.name for harness in harnesses if find_scenarios([harness.scenario])[0].parent.name == "regressions"
    ]
    before_s = children_cpu_s()
    with CaseRunner(folder) as runner:
        seeds = {name: first_failing_seed(runner, name) for name in planted}
    cpu_s = children_cpu_s() - before_s
    start_ups = cpu_s / start_up_cpu_s()
    print(f"finding all {len(planted)} planted bugs: {cpu_s:.1f} s of CPU, {start_ups:.0f} times `python -c pass`")
    for name, seed in seeds.items():
        print(f"  {name} at seed {seed}")


def has_a_scripted_wait(case: Case) -> bool:
    steps = (step for task in case.scenario.file.task for step in task.all_steps)
    return any(step.hang or step.sleep or step.seconds for step in steps)


def against_real_processes(folder: Path) -> None:
    cases = five_task_runs.real_cases()
    gc.set_threshold(50_000)  # As in the simulator's own process.
    real_s, virtual_s = [], []
    with CaseRunner(folder) as runner:
        runner.run(cases[0])
        for case in cases:
            virtual = five_task_runs.on_virtual_time(case)
            five_task_runs.simulate_each([virtual])
            began = time.perf_counter()
            five_task_runs.simulate_each([virtual] * _REPEATS)
            virtual_s.append((time.perf_counter() - began) / _REPEATS)
            began = time.perf_counter()
            runner.run(case)
            real_s.append(time.perf_counter() - began)
    print(f"the same {len(cases)} cases with real processes: {sum(real_s) / sum(virtual_s):.0f} times as long")
    no_wait = [not has_a_scripted_wait(case) for case in cases]
    ratio = sum(itertools.compress(real_s, no_wait)) / sum(itertools.compress(virtual_s, no_wait))
    print(f"  {ratio:.0f} times for those with no scripted wait")


def cores_and_memory(folder: Path) -> None:
    (one, small), (two, _) = (cost([*CANARY, "sim", "--seeds", "0:3000", "-n", n], folder) for n in "12")
    print(f"3,000 seeds: {3000 / one:.0f} a second on one core, and {one / two:.2f} times that on two")
    _, less = cost([*CANARY, "sim", "--seeds", "0:800", "-n", "1"], folder)
    print(f"peak memory: {less:.0f} MB for 800 seeds, {small:.0f} MB for 3,000")
    beside_the_other_version(["sim", "--seeds", "0:400", "-n", "1"], folder, _ROUNDS)


def main() -> None:
    rate()
    for measure in (planted_bugs, against_real_processes, cores_and_memory):
        with scratch() as folder:
            measure(folder)
