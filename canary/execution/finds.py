"""From seeds to finds: runs generated scenarios with real processes, and confirms and shrinks what either kind saw."""

import shutil
from pathlib import Path

from msgspec.structs import replace

from canary.checks import CHECKS
from canary.errors import InputError
from canary.execution.climbing import climb
from canary.execution.jobs import Reduce, Search, Source
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.one_case.outcome import RunOptions
from canary.execution.one_case.results import result_of
from canary.findings.result import CheckResult, Result, Severity, Violation
from canary.findings.search import Breach, Find, Sighting, Tally, breaches_in
from canary.runplan.simulator.generate import generate, simulated_case
from canary.runplan.simulator.shrink import shrink
from canary.spec import Case, Io, Scenario, ScenarioFile, Sim
from canary.spec.scenario import VARIATION_PREFIX
from canary.text.toml_text import document
from canary.variations.variation import survey_of

REPEATS = 5
_REAL_TRIES_MAX = 40  # A failing try may cost a whole grace_s.
_PLAIN_REPEATS = 3  # A simulated failure must show so often with real processes to be kept without `[sim]`.
_FLAKY_TRIES = 3  # A failure that comes and goes gets so many runs to show in each smaller file.


def case_for(seed: int, source: Source) -> Case:
    if source.virtual:
        return simulated_case(seed, source.profile)
    alternating: Io = "pty" if seed % 2 else "pipe"
    io = alternating if source.io == "both" else source.io
    return Case(generate(seed, virtual=False, agent=source.agent), source.profile, io, source.agent, 0)


def explore(runner: CaseRunner, job: Search, source: Source) -> Tally:
    tally = Tally()
    for seed in range(job.start, job.stop):
        outcome = runner.run(case_for(seed, source))
        if outcome.bad_input:
            raise InputError(outcome.bad_input)
        one = Tally(seeds=[(seed, seed + 1)], unjudged=outcome.unjudged, unjudged_runs=int(bool(outcome.unjudged)))
        if result := outcome.result:
            one.runs, one.skipped = (1, 0) if result.was_judged else (0, 1)
            one.enforced = result.enforced
            one.sightings = [Sighting(b, seed, f.message, 1, result) for b, f in breaches_in(result.checks).items()]
        if not outcome.unjudged:
            _add_mixes(one, runner, seed, source)
        tally.add(one)
    return tally


def _case_of_mixes(seed: int, source: Source) -> Case:
    name = f"{VARIATION_PREFIX}seed-{seed}"
    return replace(case_for(seed, source), scenario=replace(survey_of(source.profile.file), name=name, path=name))


def _add_mixes(tally: Tally, runner: CaseRunner, seed: int, source: Source) -> None:
    """To the tally of one seed, which counts each breach once."""
    case = _case_of_mixes(seed, source)
    for file, result in climb(runner, case, seed):
        tally.mixes += 1
        known = {sighting.breach for sighting in tally.sightings}
        new = {breach: one for breach, one in breaches_in(result.checks).items() if breach not in known}
        tally.sightings += [Sighting(breach, seed, one.message, 1, result, file) for breach, one in new.items()]
        if result.bundle and not new:
            shutil.rmtree(result.bundle, ignore_errors=True)


def reduce(runner: CaseRunner, job: Reduce, source: Source) -> Find:
    sighting = job.sighting
    breach, case = sighting.breach, case_for(sighting.seed, source)
    name = f"{breach.check}-{breach.code}-{case.scenario.name}"
    title = f"Seed {sighting.seed} broke {breach.check}"
    if sighting.variations:
        case, name = case.playing(sighting.variations), VARIATION_PREFIX + name
    scenario = Scenario(name, str(Path(job.folder, f"{name}.toml")), replace(case.scenario.file, title=title))
    reducer = _Reducer(runner, replace(case, scenario=scenario), breach)
    failed = tries = 1
    if source.virtual:
        file = runner.shrink(reducer.case, breach)
        # A plain scenario is worth more, since it tests any harness.
        may_be_plain = file.sim == Sim() and breach.check in CHECKS and not job.quick
        if may_be_plain and all(reducer.fails(replace(file, sim=None)) for _ in range(_PLAIN_REPEATS)):
            file = replace(file, sim=None)
        result = reducer.fails(file, keeps_bundle=True)
    elif job.quick:
        file, result = scenario.file, None
    else:
        file, failed, tries, result = reducer.with_real_processes()
    if result is None and source.virtual:  # The harness keeps state from one run to the next, or draws on chance.
        violation = Violation(code=breach.code, severity=Severity.HIGH, message=sighting.message)
        checked = CheckResult.of(breach.check, "", [violation])
        file, tries, result = scenario.file, 2, result_of(reducer.case, [checked])
    result = result or sighting.result
    assert result
    checked = breaches_in(result.checks)[breach]
    return Find(
        seed=sighting.seed,
        check=breach.check,
        code=breach.code,
        severity=checked.severity,
        message=checked.message,
        count=sighting.count,
        scenario=scenario.path,
        text=document(file),
        tasks=len(file.task),
        failed=failed,
        tries=tries,
        flaky=failed < tries,
        result=replace(result, scenario=name, repeat=reducer.case.playing(file).repeat),
    )


class _Reducer:
    def __init__(self, runner: CaseRunner, case: Case, breach: Breach) -> None:
        self.case = case
        self._runner = runner
        self._breach = breach

    def fails(self, file: ScenarioFile, keeps_bundle: bool = False) -> Result | None:
        result = self._runner.run(self.case.playing(file), RunOptions(bundle=keeps_bundle)).result
        return result if result and self._breach in breaches_in(result.checks) else None

    def with_real_processes(self) -> tuple[ScenarioFile, int, int, Result | None]:
        """The smallest file that was seen to fail, and how often it does."""
        whole = self.case.scenario.file
        again = self._repeat(whole)
        if not again:
            return whole, 1, REPEATS + 1, None
        is_steady = len(again) == REPEATS
        patience = range(1 if is_steady else _FLAKY_TRIES)
        small = shrink(whole, lambda file: any(self.fails(file) for _ in patience), _REAL_TRIES_MAX)
        # A file that fails less often than the one it came from would make a poorer test.
        if small != whole and len(shrunk := self._repeat(small)) >= (REPEATS if is_steady else 1):
            return small, len(shrunk), REPEATS, shrunk[-1]
        again = self._repeat(whole) if small != whole else again  # So that the bundle is this file's.
        return (whole, len(again), REPEATS, again[-1]) if again else (whole, 1, REPEATS + 1, None)

    def _repeat(self, file: ScenarioFile) -> list[Result]:
        return [result for _ in range(REPEATS) if (result := self.fails(file, keeps_bundle=True))]
