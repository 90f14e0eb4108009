"""`canary nightly`: the scenarios, the day's seeds and, on our own harness, the self-test, as one gate."""

import contextlib
import datetime
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from canary.errors import CannotJudge, InputError, with_output
from canary.execution.commands.collector import ResultCollector
from canary.execution.commands.grading import Outputs, cases_in, grade
from canary.execution.commands.searching import search
from canary.execution.commands.selftest import selftest
from canary.execution.jobs import Source
from canary.execution.one_case.case_runner import why_not_simulated
from canary.execution.scheduling.workers import Workers, shard_of
from canary.execution.varying import Targets, vary_jobs
from canary.findings.gate import Gate
from canary.findings.result import Result, Severity
from canary.report import files
from canary.report.night import Flaky, Night, new_in
from canary.report.summary import Summary
from canary.spec import Case, Profile
from canary.spec.baseline import Known
from canary.spec.scenario import VARIATION_PREFIX
from canary.spec.scenario_loader import find_scenarios
from canary.spec.scenario_names import distinct_names

REPORTS = {
    "json": "report.json",
    "junit": "junit.xml",
    "html": "report.html",
    "sarif": "report.sarif",
    "markdown": "summary.md",
}

_SEEDS_A_DAY = 10**6
_REAL_SEEDS_A_DAY = 4096
_REPEATS = 4  # Of a case that changed, to tell whether it is flaky.
_REPEATED_MAX = 20  # So that a night on which everything changed still ends.


def nightly(
    profile: Profile,
    targets: Targets,
    baseline: Path | None,
    fail_on: Severity | None,
    date: datetime.date,
    seconds: float,
    out: Path,
    workers: Workers,
    shard: tuple[int, int],
    show: Callable[[list[str]], None],
) -> Night:
    """`show` is given the lines of the self-test and of the seeds, each as soon as that part ends."""
    collector = ResultCollector(profile.file.name, baseline, fail_on=fail_on)
    paths, how = targets.paths, ("both", "auto", 0, shard)
    cases, vary = cases_in(profile, paths, *how), vary_jobs(profile, targets.wanted, *how)
    reports = {kind: out / name for kind, name in REPORTS.items()}
    Outputs(out, dict(reports)).refuse_wrong_paths([*paths, *filter(None, [baseline])])
    for report in reports.values():
        with contextlib.suppress(InputError):  # A folder that cannot be written is reported after the verdict.
            files.clear(report)
    outputs = Outputs(out / "bundles", wants_timelines=True)
    virtual, first = why_not_simulated(profile) is None, int(date.strftime("%Y%m%d")) * _SEEDS_A_DAY
    seeds = shard_of(range(first, first + (_SEEDS_A_DAY if virtual else _REAL_SEEDS_A_DAY)), shard)
    night = Night(date, collector.summary)
    try:
        grade(cases, collector, outputs, workers, "red", vary=vary)
        if collector.summary.is_whole:
            night.flaky = _flaky(cases, collector.summary, out / "repeats", workers)
            if _runs_selftest(profile, shard):
                night.selftest = selftest(workers, outputs.out)
                show(night.selftest.lines())
            gate = _gate_for_seeds(collector, paths)
            night.seeds = search(Source(profile, virtual), seeds, outputs, workers, gate, seconds)
            show(night.seeds.lines())
    except KeyboardInterrupt:
        collector.summary.interrupted = True
    except (CannotJudge, InputError) as error:  # What has been found so far still gets its reports.
        collector.summary.cut_short = " ".join(with_output(error).split())
    of_cases = {kind: reports[kind] for kind in ("junit", "html", "sarif")}
    night.unwritten += files.write_reports(night.as_summary(), of_cases)
    own = {reports["json"]: files.json_of(night.as_table()), reports["markdown"]: night.as_markdown().encode()}
    night.unwritten += files.write_each(own)
    return night


def _runs_selftest(profile: Profile, shard: tuple[int, int]) -> bool:
    """It tests the canary, and says nothing of a user's harness. It is not split, so the first shard alone runs it."""
    return profile.is_bundled and profile.is_runplan and shard[0] == 1


def _gate_for_seeds(collector: ResultCollector, paths: list[Path]) -> Gate:
    """With the entries that still fail somewhere. One that is mended, or whose scenario is gone, excuses nothing."""
    baseline = collector.gate.baseline
    if baseline is None:
        return collector.gate
    names = {*distinct_names(paths).values(), *(path.stem for path in find_scenarios([]))}
    names |= {entry.scenario for entry in baseline.findings if entry.scenario.startswith(VARIATION_PREFIX)}
    mended = set(collector.summary.mended)
    entries = [entry for entry in baseline.findings if entry.scenario in names and entry not in mended]
    return Gate(replace(baseline, findings=entries), collector.gate.fail_on)


def _flaky(cases: list[Case], summary: Summary, out: Path, workers: Workers) -> list[Flaky]:
    """Runs again what is new or mended, to say whether it is so every time. No verdict changes."""
    changed = _changed(summary)
    again = _cases_showing(list(changed), cases, summary)
    if not again:
        return []
    repeats = _repeat(again, summary.harness, out, workers)
    flaky = []
    for key, was_red in changed.items():
        reds = [was_red, *(_shows(result, key) for result in repeats if _label(result) == _label(key))]
        if any(reds) and not all(reds):
            flaky.append(Flaky(key, sum(reds), len(reds)))
    return flaky


def _changed(summary: Summary) -> dict[Known, bool]:
    """Each finding that differs from the baseline, and whether it is red now."""
    new = [one.key for one in new_in(summary)]
    return dict.fromkeys(new, True) | dict.fromkeys(summary.mended, False)


def _cases_showing(changed: list[Known], cases: list[Case], summary: Summary) -> list[Case]:
    """Without those on virtual time, which go the same way every time."""
    wanted = list(dict.fromkeys(map(_label, changed)))[:_REPEATED_MAX]
    labels = {result.repeat: _label(result) for result in summary.results}
    return [case for case in cases if labels.get(case.repeat) in wanted and not case.scenario.file.sim]


def _repeat(cases: list[Case], harness: str, out: Path, workers: Workers) -> list[Result]:
    collector, title = ResultCollector(harness), f"Running {len(cases)} changed cases {_REPEATS} more times"
    # Each under a name of its own, so that no two runs share a bundle.
    copies = [
        replace(case, scenario=replace(case.scenario, path=f"{case.scenario.path}#{number}"))
        for case in cases
        for number in range(_REPEATS)
    ]
    grade(copies, collector, Outputs(out), workers, "quiet", title)
    if collector.summary.interrupted:
        raise KeyboardInterrupt
    return collector.summary.results


def _label(of: Result | Known) -> tuple[str, str, str]:
    return of.scenario, of.agent, of.io


def _shows(result: Result, key: Known) -> bool:
    codes = [
        violation.code for checked in result.checks if checked.check == key.check for violation in checked.violations
    ]
    return key.code in codes if key.code else bool(codes)
