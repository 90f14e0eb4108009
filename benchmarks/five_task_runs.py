"""Prints the CPU seconds that one simulated run of five tasks takes, with its checks."""

import gc
import time

from msgspec.structs import replace

from canary.runplan.simulator.generate import generate
from canary.runplan.simulator.simulation import simulate
from canary.spec import Case, Sim
from canary.spec.profile_loader import load_profile

SEEDS = range(40)
_PASSES = 2


def real_cases() -> list[Case]:
    profile = load_profile("reference")
    return [
        Case(generate(seed, virtual=False, agent="claude", tasks=5), profile, "pipe", "claude", 0) for seed in SEEDS
    ]


def on_virtual_time(case: Case) -> Case:
    return case.playing(replace(case.scenario.file, sim=Sim()))


def simulate_each(cases: list[Case]) -> None:
    for case in cases:
        assert not simulate(case).breaches


def main() -> None:
    cases = [on_virtual_time(case) for case in real_cases()]
    gc.set_threshold(50_000)  # As in the simulator's own process.
    simulate_each(cases)  # The first pass imports and compiles.
    began = time.process_time()
    for _ in range(_PASSES):
        simulate_each(cases)
    print((time.process_time() - began) / (_PASSES * len(cases)))


if __name__ == "__main__":
    main()
