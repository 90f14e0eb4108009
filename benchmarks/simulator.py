"""The simulator against real processes on the same scenarios, on one core and on two, and its memory."""

import gc
import itertools
import time

from msgspec.structs import replace

from benchmarks.common import CANARY, cost, scratch
from canary.execution.case_runner import CaseRunner
from canary.model.case import Case
from canary.model.profile_loader import load_profile
from canary.model.virtual import Sim
from canary.sim.generate import generate
from canary.sim.simulation import simulate


def main() -> None:
    profile = load_profile("reference")
    scenarios = (generate(seed, virtual=False, agent="claude", tasks=5) for seed in range(40))
    cases = [Case(scenario, profile, "pipe", "claude", 0) for scenario in scenarios]
    gc.set_threshold(50_000)  # As in the simulator's own process.
    with scratch() as folder, CaseRunner(folder) as runner:
        runner.run(cases[0])
        waits = [any(s.hang or s.sleep or s.seconds for t in c.scenario.file.task for s in t.all_steps) for c in cases]
        real_s, virtual_s = [], []
        for case in cases:
            virtual = case.playing(replace(case.scenario.file, sim=Sim()))
            simulate(virtual)
            began = time.perf_counter()
            assert not any(simulate(virtual).breaches for _ in range(10))
            virtual_s.append((time.perf_counter() - began) / 10)
            began = time.perf_counter()
            runner.run(case)
            real_s.append(time.perf_counter() - began)
        for name, chosen in (("all", [True] * len(cases)), ("those with no scripted wait", [not one for one in waits])):
            real, fast = (sum(itertools.compress(times, chosen)) for times in (real_s, virtual_s))
            print(f"five tasks, {name}: {sum(chosen) / fast:.0f} a second, {real / fast:.0f} times real ones")

        (one, small), (two, _) = (cost([*CANARY, "sim", "--seeds", "0:3000", "-n", n], folder) for n in "12")
        print(f"3,000 seeds: {3000 / one:.0f} a second on one core, and {one / two:.2f} times that on two")
        _, less = cost([*CANARY, "sim", "--seeds", "0:800", "-n", "1"], folder)
        print(f"peak memory: {less:.0f} MB for 800 seeds, {small:.0f} MB for 3,000")
