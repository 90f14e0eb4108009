"""`canary nightly`: the catalogue, the self-test and the day's seeds, as one gate with one set of reports."""

import datetime
from pathlib import Path

import click
from msgspec.structs import replace

from canary.cli.selftest import selftest
from canary.execution.case_runner import why_not_simulated
from canary.execution.collector import ResultCollector
from canary.execution.grading import Outputs, cases_in, grade
from canary.execution.jobs import Source
from canary.execution.searching import search
from canary.execution.workers import Workers, shard_of
from canary.model.case import Case
from canary.model.errors import CannotJudge, InputError, with_output
from canary.model.profile import Profile
from canary.model.scenario_loader import find_scenarios
from canary.report import files
from canary.report.night import Flaky, Night

REPORTS = {"json": "report.json", "junit": "junit.xml", "html": "report.html", "markdown": "summary.md"}

_SEEDS_A_DAY = 10**6
_REAL_SEEDS_A_DAY = 4096
_REPEATS = 4
_REPEATED_MAX = 20


def nightly(
    profile: Profile,
    paths: list[Path],
    baseline: Path | None,
    date: datetime.date,
    seconds: float,
    out: Path,
    workers: Workers,
    shard: tuple[int, int],
) -> int:
    collector = ResultCollector(profile.file.name, baseline)
    cases = cases_in(profile, paths, "both", "auto", 0, shard)
    reports = {kind: out / name for kind, name in REPORTS.items()}
    Outputs(out, dict(reports)).prepare([*paths, *filter(None, [baseline])])
    outputs = Outputs(out / "bundles", wants_timelines=True)
    virtual, first = why_not_simulated(profile) is None, int(date.strftime("%Y%m%d")) * _SEEDS_A_DAY
    seeds = shard_of(range(first, first + (_SEEDS_A_DAY if virtual else _REAL_SEEDS_A_DAY)), shard)
    night = Night(date, collector.summary)
    try:
        grade(cases, collector, outputs, workers, "red")
        if collector.summary.is_whole:
            night.flaky = _flaky(cases, night, out / "repeats", workers)
            night.selftest = selftest(workers, outputs.out) if shard[0] == 1 else None
            night.seeds = search(Source(profile, virtual), seeds, outputs, workers, _known(collector, paths), seconds)
            click.echo("\n".join(night.seeds.lines()))
    except KeyboardInterrupt:
        collector.summary.interrupted = True
    except (CannotJudge, InputError) as error:  # What has been found so far still gets its reports.
        collector.summary.cut_short = " ".join(with_output(error).split())
    files.write_reports(night.as_summary(), {kind: reports[kind] for kind in ("junit", "html")})
    files.write(reports["json"], files.json_of(night.as_table()))
    files.write(reports["markdown"], night.as_markdown().encode())
    click.echo("\n".join([*night.lines(), f"Reports and bundles are in {out}"]))
    return night.exit_code


def _known(collector: ResultCollector, paths: list[Path]) -> set[str]:
    """The checks that still fail somewhere. A row that is mended, or whose scenario is gone, excuses nothing."""
    names = {path.stem for path in (*paths, *find_scenarios([]))}
    rows = set(collector.baseline.findings if collector.baseline else ()) - set(collector.summary.mended)
    return {row.check for row in rows if row.scenario in names}


def _flaky(cases: list[Case], night: Night, out: Path, workers: Workers) -> list[Flaky]:
    """Runs again what is new or mended, to say whether it is so every time. No verdict changes."""
    summary = night.catalogue
    changed = {(r.scenario, r.agent, r.io, f.check): True for r in summary.ordered for f in r.defects if not f.known}
    changed |= {(known.scenario, known.agent, known.io, known.check): False for known in summary.mended}
    wanted = list(dict.fromkeys(key[:3] for key in changed))[:_REPEATED_MAX]
    labels = {result.repeat: (result.scenario, result.agent, result.io) for result in summary.results}
    again = [case for case in cases if labels.get(case.repeat) in wanted and not case.scenario.file.sim]
    if not again:
        return []
    collector, title = ResultCollector(summary.engine), f"Running {len(again)} changed cases {_REPEATS} more times"
    # Each under a name of its own, so that no two runs share a bundle.
    copies = [
        replace(case, scenario=replace(case.scenario, path=f"{case.scenario.path}#{number}"))
        for case in again
        for number in range(_REPEATS)
    ]
    grade(copies, collector, Outputs(out), workers, "quiet", title)
    if collector.summary.interrupted:
        raise KeyboardInterrupt
    flaky = []
    for (scenario, agent, io, check), was_red in changed.items():
        runs = (r for r in collector.summary.results if (r.scenario, r.agent, r.io) == (scenario, agent, io))
        reds = [was_red, *(any(f.check == check and f.verdict.red for f in result.checks) for result in runs)]
        if len(set(reds)) > 1:
            flaky.append(Flaky(scenario, agent, io, check, sum(reds), len(reds)))
    return flaky
