"""`canary selftest`: every broken harness must be caught under its code, and no sound one by any."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from canary.checks import CHECKS
from canary.execution.bundles import writer
from canary.execution.cases import cases_of, load
from canary.execution.commands.collector import ResultCollector
from canary.execution.commands.grading import Outputs, grade
from canary.execution.scheduling.workers import Workers
from canary.report.matrix import Matrix, Row
from canary.runner.workspace.scratch import guarded_scratch
from canary.runplan.simulator.invariants import INVARIANTS
from canary.spec.broken import Broken, broken_harnesses
from canary.spec.case import Case, Io
from canary.spec.profile import Profile
from canary.spec.profile_loader import REFERENCE, load_profile, pocket_profiles
from canary.spec.scenario import Scenario
from canary.spec.scenario_loader import find_scenarios

SHELL_LOOP = "shell-loop"


def selftest(workers: Workers, out: Path, full: bool = False) -> Matrix:
    """Most cases are meant to be red. Only those that went otherwise than stated leave a bundle in `out`."""
    broken = {name: with_its_check(harness) for name, harness in broken_harnesses().items()}
    cases = _cases(list(broken.values()), full)
    collector = ResultCollector("selftest")
    title = f"Running {len(broken)} broken harnesses, and {len(cases) - len(broken)} cases of sound ones"
    with guarded_scratch() as scratch:
        grade(cases, collector, Outputs(scratch), workers, "quiet", title)
        summary = collector.summary
        if summary.interrupted:
            raise KeyboardInterrupt
        results = [
            result if result.harness in broken and Row(broken[result.harness], result).ok else writer.move(result, out)
            for result in summary.ordered
        ]
    by_harness = {result.harness: result for result in results}
    rows = [Row(harness, by_harness.get(name)) for name, harness in broken.items()]
    controls = [result for result in results if result.harness not in broken]
    return Matrix(rows, [*CHECKS, *INVARIANTS], controls, len(summary.unjudged))


def with_its_check(harness: Broken) -> Broken:
    if harness.check:
        return harness
    owners = [check.name for check in CHECKS.values() if any(rule.code == harness.code for rule in check.rules)]
    assert owners, f"{harness.path}: {harness.name} names {harness.code}, which is no rule's code"
    return harness._replace(check=owners[0])


def _cases(broken: list[Broken], full: bool) -> list[Case]:
    """Each broken harness on its scenario, and then the sound harnesses. A pipe hides no fault that a pty shows."""
    scenarios = {scenario.name: scenario for scenario in map(load, find_scenarios([]))}
    used = [scenarios[name] for name in dict.fromkeys(harness.scenario for harness in broken)]
    for_runplan = [scenarios[name] for name in dict.fromkeys(e.scenario for e in broken if e.family == "runplan")]
    cases = [_case(scenarios[harness.scenario], load_profile(harness.name), "pipe") for harness in broken]
    cases += [_case(scenario, load_profile(REFERENCE), "pipe") for scenario in for_runplan]
    cases += [_case(scenario, load_profile(SHELL_LOOP), "pipe") for scenario in _on_real_time(for_runplan)]
    pockets = {name: load_profile(name) for name in pocket_profiles()}
    if full:
        everything = itertools.product(_on_real_time(scenarios.values()), pockets.values(), get_args(Io))
        return cases + [_case(*choice) for choice in everything]
    # Without its fault, each broken pocket harness must pass the very case that caught it.
    mended = dict.fromkeys((harness.scenario, harness.fault.sound_harness) for harness in broken if harness.fault)
    cases += [_case(scenarios[scenario], pockets[harness], "pipe") for scenario, harness in mended]
    return cases + _in_turns(_on_real_time(used), list(pockets.values()))


def _in_turns(scenarios: list[Scenario], profiles: list[Profile]) -> list[Case]:
    """One profile on each scenario, since all on all is too slow for each commit. On a pty their styles differ most."""
    return [_case(scenario, profile, "pty") for scenario, profile in zip(scenarios, itertools.cycle(profiles))]


def _on_real_time(scenarios: Iterable[Scenario]) -> list[Scenario]:
    return [scenario for scenario in scenarios if not scenario.file.sim]


def _case(scenario: Scenario, profile: Profile, io: Io) -> Case:
    return cases_of(scenario, profile, io, "auto", 0)[0]
