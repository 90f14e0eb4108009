"""`canary selftest`: every broken harness must be caught under its code, and no sound one by any."""

import itertools
from collections import defaultdict
from pathlib import Path
from typing import get_args

from canary.checks import CHECKS
from canary.execution.bundles import writer
from canary.execution.cases import cases_of, load
from canary.execution.commands.collector import ResultCollector
from canary.execution.commands.grading import Outputs, grade
from canary.execution.scheduling.workers import Workers
from canary.execution.varying import Vary, Wanted, vary_jobs
from canary.findings.result import Result
from canary.report.matrix import Matrix, Row
from canary.runner.workspace.scratch import guarded_scratch
from canary.runplan.simulator.invariants import INVARIANTS, code_of
from canary.spec import Case, Io
from canary.spec.broken import Broken, broken_harnesses
from canary.spec.profile_loader import load_profile, pocket_profiles
from canary.spec.scenario_loader import find_scenarios

SHELL_LOOP = "shell-loop"
CHECK_OF_CODE = {
    **{rule.code: check.name for check in CHECKS.values() for rule in check.rules},
    **{code_of(name): name for name in INVARIANTS},
}


def selftest(workers: Workers, out: Path, full: bool = False) -> Matrix:
    """Most cases are meant to be red. Only those that went otherwise than stated leave a bundle in `out`."""
    broken = broken_harnesses()
    cases, vary = _cases(list(broken.values()), full)
    collector = ResultCollector("selftest")
    title = f"Running {len(broken)} broken harnesses, and the sound ones"
    with guarded_scratch() as scratch:
        grade(cases, collector, Outputs(scratch), workers, "quiet", title, vary=vary)
        summary = collector.summary
        if summary.interrupted:
            raise KeyboardInterrupt
        results = [
            result
            if result.harness in broken and row_of(broken[result.harness], result).ok
            else writer.move(result, out)
            for result in summary.ordered
        ]
    by_harness = {result.harness: result for result in results}
    rows = [row_of(harness, by_harness.get(name)) for name, harness in broken.items()]
    controls = [result for result in results if result.harness not in broken]
    return Matrix(rows, [*CHECKS, *INVARIANTS], controls, len(summary.unjudged))


def row_of(harness: Broken, result: Result | None) -> Row:
    return Row(harness, CHECK_OF_CODE[harness.code], result)


def _cases(broken: list[Broken], full: bool) -> tuple[list[Case], list[Vary]]:
    """Each broken harness on its scenario, and then the sound harnesses. A pipe hides no fault that a pty shows."""
    scenarios = {scenario.name: scenario for scenario in map(load, find_scenarios([]))}
    on_real_time = [name for name, scenario in scenarios.items() if not scenario.file.sim]
    runs: list[tuple[str, str, Io]] = [(harness.scenario, harness.name, "pipe") for harness in broken]
    # Without its fault, each must pass the very case that caught it.
    runs += [(harness.scenario, harness.sound, "pipe") for harness in broken]
    # The sound ones also take turns, since all on all is too slow for each commit. On a pty their styles differ most.
    used = dict.fromkeys(harness.scenario for harness in broken if harness.scenario in on_real_time)
    turns = zip(used, itertools.cycle([*pocket_profiles(), SHELL_LOOP]))
    runs += [(scenario, name, "pty") for scenario, name in turns]
    if full:
        runs += itertools.product(on_real_time, pocket_profiles(), get_args(Io))
    profiles = {name: load_profile(name) for name in {name for _, name, _ in runs}}
    cases, variations = [], defaultdict(list)
    for scenario, name, io in dict.fromkeys(runs):
        if scenario in scenarios:
            cases.append(cases_of(scenarios[scenario], profiles[name], io, "auto", 0)[0])
        else:
            variations[name].append(scenario)
    wanted = {name: Wanted(names) for name, names in variations.items()}
    if full:
        wanted |= {name: Wanted(the_default=True, the_others=True) for name in pocket_profiles()}
    vary = [job for name, one in wanted.items() for job in vary_jobs(profiles[name], one, "pipe", "auto", 0, (1, 1))]
    return cases, vary
