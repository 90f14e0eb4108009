"""`canary run`: scenarios to cases, cases to workers, and outcomes to reports."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from canary.errors import CannotJudge, InputError
from canary.execution.cases import cases_of, load
from canary.execution.commands.collector import ResultCollector
from canary.execution.jobs import Grade, Job, Reply
from canary.execution.one_case.outcome import RunOptions
from canary.execution.scheduling.starting_order import in_starting_order
from canary.execution.scheduling.workers import Workers
from canary.execution.varying import Vary
from canary.report import files
from canary.report.terminal import CaseByCaseReport, Detail, Meter, ShortReport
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
    if paths and len(groups) < shard[0]:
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
    vary: Sequence[Vary] = (),
) -> None:
    """The cases of variations are added to `cases` as they become known."""
    summary = collector.summary
    options = RunOptions(timeline=outputs.wants_timelines, pty_only_where_it_matters=pty_only_where_it_matters)
    scenarios = {case.scenario.name for case in cases}
    extent = count_of(len(scenarios), "scenario") if pty_only_where_it_matters else count_of(len(cases), "case")
    extents = [extent] if cases else []
    extents += ["variations of its own healthy run"] if vary else []
    title = title or f"Grading {summary.harness} on {' and on '.join(extents)}"
    report = ShortReport(title, len(cases)) if detail == "short" else CaseByCaseReport(title, len(cases), detail)
    collector.on_case, collector.on_needless = report.case, lambda: report.meter.expect_more(-1)
    if isinstance(report, ShortReport):
        collector.on_likely = report.announce
    try:
        summary.interrupted = _run(cases, vary, options, collector, outputs, workers, report.meter)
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
    cases: list[Case],
    vary: Sequence[Vary],
    options: RunOptions,
    collector: ResultCollector,
    outputs: Outputs,
    workers: Workers,
    meter: Meter,
) -> bool:
    """Returns whether the user interrupted it."""
    # One at a time, no order is faster than the user's own.
    ordered = in_starting_order(cases) if workers.tx or workers.count not in (0, 1) else cases
    jobs: list[Job] = [Grade(case, options) for case in ordered]
    added: list[Job] = []

    def take(reply: Reply) -> bool:
        if reply.variations is None:
            return bool(reply.outcome and collector.take(reply.outcome))
        job, found = reply.variations
        chosen = job.chosen(found)
        more = [case for variation in chosen for case in job.cases_for(variation)]
        collector.expect(chosen, found)
        meter.expect_more(len(more))
        cases.extend(more)
        added.extend(Grade(case, options) for case in more)
        return True

    if workers.tx:  # Its jobs must all be known before the first starts.
        return workers.only_here().do(vary, outputs.out, take) or workers.do([*jobs, *added], outputs.out, take)
    # Late enough not to hold up the first findings, and early enough that no core waits for it.
    jobs[len(jobs) // 2 : len(jobs) // 2] = vary
    return workers.do(jobs, outputs.out, take, on_likely=collector.foresee, added=added)
