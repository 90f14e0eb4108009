"""`canary run`: scenarios to cases, cases to workers, and outcomes to reports."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from canary.errors import CannotJudge, InputError
from canary.execution.cases import cases_of, load
from canary.execution.commands.collector import ResultCollector
from canary.execution.jobs import Grade
from canary.execution.one_case.outcome import RunOptions
from canary.execution.scheduling.starting_order import in_starting_order
from canary.execution.scheduling.workers import Workers
from canary.report import files
from canary.report.terminal import CaseByCaseReport, Detail, ShortReport
from canary.spec import Case, Profile
from canary.spec.scenario_names import distinct_names
from canary.text.plain import count_of


@dataclass(frozen=True)
class Outputs:
    """The folder for bundles, and the file for each kind of report that is wanted."""

    out: Path
    reports: dict[str, Path | None] = field(default_factory=dict)
    wants_timelines: bool = False

    def prepare(self, inputs: list[Path]) -> None:
        """Find out now what cannot be written, and leave no stale report if we die."""
        self.refuse_wrong_paths(inputs)
        for report in filter(None, self.reports.values()):
            files.clear(report)

    def refuse_wrong_paths(self, inputs: list[Path]) -> None:
        if self.out.exists() and not self.out.is_dir():
            raise InputError(f"{self.out}: not a folder. Choose another --out.")
        for report in filter(None, self.reports.values()):
            # `--json a.toml b.toml` is easily typed by someone who takes `--json` for a switch.
            if report.suffix.lower() == ".toml" or any(report.resolve() == path.resolve() for path in inputs):
                raise InputError(f"{report}: a report would overwrite this file. Name another, such as report.json.")


def cases_in(profile: Profile, paths: list[Path], io: str, agent: str, seed: int, shard: tuple[int, int]) -> list[Case]:
    """Shards take turns, since slow scenarios sit together."""
    names = distinct_names(paths)
    scenarios = [replace(load(path), name=names[path]) for path in paths]
    cases = [case for scenario in scenarios for case in cases_of(scenario, profile, io, agent, seed)]
    # A case on a pty that may turn out needless stays with its case on a pipe, so that no shard is left with nothing.
    together = itertools.groupby(cases, lambda case: (case.scenario.name, case.agent, io != "auto" and case.io))
    groups = [list(group) for _, group in together]
    if len(groups) < shard[0]:
        raise InputError(
            f"shard {shard[0]}/{shard[1]} would be empty, and so prove nothing. Use at most {len(groups)} shards."
        )
    return [case for group in groups[shard[0] - 1 :: shard[1]] for case in group]


def grade(
    cases: list[Case],
    collector: ResultCollector,
    outputs: Outputs,
    workers: Workers,
    detail: Detail,
    title: str | None = None,
    pty_only_where_it_matters: bool = False,
) -> None:
    summary = collector.summary
    options = RunOptions(timeline=outputs.wants_timelines, pty_only_where_it_matters=pty_only_where_it_matters)
    scenarios = {case.scenario.name for case in cases}
    extent = count_of(len(scenarios), "scenario") if pty_only_where_it_matters else count_of(len(cases), "case")
    title = title or f"Grading {summary.harness} on {extent}"
    report = ShortReport(title, len(cases)) if detail == "short" else CaseByCaseReport(title, len(cases), detail)
    collector.on_case, collector.on_needless = report.case, report.meter.leave_one_out
    if isinstance(report, ShortReport):
        collector.on_likely = report.announce
    try:
        summary.interrupted = _run(cases, options, collector, outputs, workers)
    except InputError as error:
        summary.bad_input = str(error)
    except CannotJudge as error:
        summary.cut_short = error.message
        raise
    finally:
        collector.finish(outputs.reports)
        report.close(summary)
    if summary.bad_input:
        raise InputError(summary.bad_input)


def _run(
    cases: list[Case], options: RunOptions, collector: ResultCollector, outputs: Outputs, workers: Workers
) -> bool:
    """Returns whether the user interrupted it."""
    if workers.tx or workers.count not in (0, 1):  # One at a time, no order is faster than the user's own.
        cases = in_starting_order(cases)
    jobs = [Grade(case, options) for case in cases]
    return workers.do(
        jobs,
        outputs.out,
        lambda reply: bool(reply.outcome and collector.take(reply.outcome)),
        on_likely=collector.foresee,
    )
