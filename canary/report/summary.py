"""All that one run of the canary found, and the exit code that follows from it."""

import functools
import operator
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from canary.errors import EXIT_BAD_INPUT, EXIT_CANNOT_JUDGE, EXIT_FINDINGS, EXIT_INTERRUPTED
from canary.findings.box import Box
from canary.findings.result import Result, Severity, Unjudged, Verdict
from canary.findings.tried import Tried
from canary.history.timeline import Timeline
from canary.spec.baseline import Known


class JudgedCase(NamedTuple):
    result: Result
    timeline: Timeline | None


@dataclass
class Summary:
    harness: str
    judged: list[JudgedCase] = field(default_factory=list)
    unjudged: list[Unjudged] = field(default_factory=list)
    needless: int = 0  # The cases on a pty that were left out.
    bad_input: str | None = None
    interrupted: bool = False
    gave_up: bool = False
    mended: list[Known] = field(default_factory=list)
    accepted: bool = False  # This run's findings were written to the baseline.
    cut_short: str | None = None  # Why not all the work was done, where that was not the user's wish.
    fail_on: Severity | None = None
    tried: Tried | None = None  # Set if variations were asked for.
    unwritten: list[str] = field(default_factory=list)  # Why a report or the baseline could not be written.

    def add(self, result: Result, timeline: Timeline | None = None) -> None:
        self.judged.append(JudgedCase(result, timeline))

    def include(self, other: "Summary") -> None:
        self.judged += other.judged
        self.unjudged += other.unjudged
        self.mended += other.mended
        self.tried = self.tried or other.tried
        self.interrupted |= other.interrupted
        self.cut_short = self.cut_short or other.cut_short

    @property
    def results(self) -> list[Result]:
        return [case.result for case in self.judged]

    @property
    def ordered_cases(self) -> list[JudgedCase]:
        """The same order whichever worker finished first."""
        return sorted(self.judged, key=_place_in_report)

    @property
    def ordered(self) -> list[Result]:
        return [case.result for case in self.ordered_cases]

    @property
    def isolated(self) -> bool:
        ran = [result.isolated for result in self.results if result.isolated is not None]
        return bool(ran) and all(ran)

    @property
    def enforced(self) -> Box | None:
        """In every case that had real processes."""
        boxes = [result.enforced for result in self.results if result.enforced]
        return functools.reduce(operator.and_, boxes) if boxes else None

    @property
    def cases(self) -> Counter[Verdict]:
        return Counter(result.verdict for result in self.results)

    @property
    def known_cases(self) -> int:
        """Red, and all of it in the baseline."""
        return sum(result.verdict.red and not result.is_new for result in self.results)

    @property
    def tolerated_cases(self) -> int:
        return sum(result.is_tolerated for result in self.results)

    @property
    def was_judged(self) -> bool:
        return any(result.was_judged for result in self.results)

    @property
    def fails_gate(self) -> bool:
        if self.accepted:  # The baseline has taken in all but the faults of the profile.
            return any(result.has_profile_fault for result in self.results)
        return any(result.fails_gate for result in self.results)

    @property
    def is_whole(self) -> bool:
        """Whether every case was tried."""
        return not (self.bad_input or self.interrupted or self.gave_up or self.cut_short)

    @property
    def skipped_checks(self) -> int:
        return sum(checked.verdict is Verdict.SKIP for result in self.results for checked in result.checks)

    @property
    def exit_code(self) -> int:
        if self.bad_input:
            return EXIT_BAD_INPUT
        if self.interrupted:
            return EXIT_INTERRUPTED
        if self.fails_gate:
            return EXIT_FINDINGS
        return EXIT_CANNOT_JUDGE if self.unjudged or self.cut_short or not self.was_judged else 0


def _place_in_report(case: JudgedCase) -> tuple[str, ...]:
    return case.result.scenario, case.result.agent, case.result.io, case.result.repeat
