"""Outcomes as they reach the controller: their summary, the baseline, and when to give up."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from canary.errors import InputError
from canary.execution.one_case.outcome import CaseOutcome
from canary.findings.gate import Gate
from canary.findings.known import mended, updated
from canary.findings.result import Result, Severity, Unjudged, Verdict
from canary.findings.tried import Subject, Tried
from canary.report import files
from canary.report.summary import Summary
from canary.spec.baseline import load_baseline
from canary.variations.variation import Variation, Variations

TRIES_MAX = 3  # A harness that has not started in so many cases will not in the next.


class ResultCollector:
    def __init__(
        self,
        harness: str,
        baseline: Path | None = None,
        updates_baseline: bool = False,
        fail_on: Severity | None = None,
    ) -> None:
        if updates_baseline and not baseline:
            raise InputError("--update-baseline needs --baseline FILE. Name the file.")
        self.summary = Summary(harness, fail_on=fail_on)
        self.on_case: Callable[[Result | Unjudged], None] = lambda _: None
        self.on_needless: Callable[[], None] = lambda: None
        self.on_likely: Callable[[Result], None] = lambda _: None
        self.gate = Gate(load_baseline(baseline, harness, updates_baseline) if baseline else None, fail_on)
        self.updates_baseline = updates_baseline
        self._baseline_path = baseline
        self._subjects: dict[str, list[Subject]] = {}  # Of each variation that is to run.

    def marked(self, outcome: CaseOutcome) -> CaseOutcome:
        if outcome.result:
            return CaseOutcome(self.gate.mark(outcome.result), timeline=outcome.timeline)
        return outcome

    def expect(self, chosen: list[Variation], found: Variations) -> None:
        tried = self.summary.tried = self.summary.tried or Tried()
        self._subjects |= {variation.name: variation.subjects for variation in chosen}
        tried.not_varied = list(dict.fromkeys([*tried.not_varied, *found.not_varied]))
        tried.left_to_nightly = sum(not one.is_default and one not in chosen for one in found.all)

    def foresee(self, outcome: CaseOutcome) -> None:
        """It may be told, and does not count yet."""
        if outcome.result:
            self.on_likely(self.gate.mark(outcome.result))

    def take(self, outcome: CaseOutcome) -> bool:
        """Returns whether the other cases are still worth running."""
        summary, outcome = self.summary, self.marked(outcome)
        if outcome.result:
            summary.add(outcome.result, outcome.timeline)
            self.on_case(outcome.result)
            return not summary.gave_up
        if outcome.is_needless:
            summary.needless += 1
            self.on_needless()
        if outcome.unjudged:
            if all(outcome.unjudged.message != earlier.message for earlier in summary.unjudged) or summary.results:
                self.on_case(outcome.unjudged)
            summary.unjudged.append(outcome.unjudged)
        summary.bad_input = summary.bad_input or outcome.bad_input
        hopeless = len(summary.unjudged) >= TRIES_MAX and all(result.isolated is None for result in summary.results)
        summary.gave_up |= bool(summary.bad_input) or hopeless
        return not summary.gave_up

    def finish(self, reports: Mapping[str, Path | None]) -> None:
        summary, baseline = self.summary, self.gate.baseline
        if summary.tried:
            self._note_what_was_tried(summary.tried)
        summary.mended = mended(baseline, summary.results) if baseline else []
        summary.unwritten += files.write_reports(summary, reports)
        if baseline and self._baseline_path and self.updates_baseline and summary.is_whole:
            try:
                files.update(self._baseline_path, partial(self._updated_baseline, self._baseline_path))
                summary.accepted = True
            except InputError as error:
                summary.unwritten.append(str(error))

    def _note_what_was_tried(self, tried: Tried) -> None:
        results = [result for result in self.summary.ordered if result.scenario in self._subjects]
        for result in results:
            if result.verdict is not Verdict.SKIP:
                tried.add(self._subjects[result.scenario])
        steps = {name for result in results for kind, name in self._subjects[result.scenario] if kind == "step"}
        tried.not_varied += [f"`{name}`" for name in sorted(steps.difference(tried.varied.get("step", [])))]

    def _updated_baseline(self, path: Path) -> bytes:
        """It is read again, since another run may have updated it meanwhile."""
        return updated(load_baseline(path, self.summary.harness, may_be_new=True), self.summary.results).encode()
