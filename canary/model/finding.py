"""What a check says of a history, and what the suite says of a case."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    SKIP = "skip"
    UNKNOWN = "unknown"

    @property
    def red(self) -> bool:
        return self in (Verdict.FAIL, Verdict.UNKNOWN)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """A skip counts only where there is nothing else: skips alone are no pass."""
    return min(verdicts, key=[Verdict.FAIL, Verdict.UNKNOWN, Verdict.PASS, Verdict.SKIP].index, default=Verdict.SKIP)


class Severity(StrEnum):
    """The most severe first."""

    HIGH = "high"  # The harness's user is told something untrue, or loses work, money or control.
    MEDIUM = "medium"  # The user is left in the dark.
    ADVICE = "advice"  # The user might have chosen the same.


def rank(severity: Severity | None) -> int:
    """For sorting, the most severe first. An `unknown` has no severity, and comes last."""
    return [*Severity, None].index(severity)


class Violation(Struct, frozen=True, kw_only=True):
    """One rule of a check that a case broke or, with no severity, one reason why the check could not tell."""

    code: str
    severity: Severity | None
    meaning: str = ""  # What the code means, in any case.
    message: str  # What happened in this one.
    evidence: list[str] = []
    next_actions: list[str] = []
    known: bool = False  # The baseline lists it.


class Finding(Struct, frozen=True, kw_only=True):
    """What one check says of one case. If it is red, its message, evidence and code are its worst violation's."""

    check: str = ""
    verdict: Verdict
    message: str
    promise: str = ""
    evidence: list[str] = []
    next_actions: list[str] = []
    follows: str | None = None  # The check whose failure explains this one.
    explains: tuple[str, ...] = ()  # Always empty. Reports have had this key from the start, so it stays.
    known: bool = False  # The baseline lists all its violations.
    code: str | None = None
    severity: Severity | None = None
    codes: list[str] = []
    violations: list[Violation] = []  # Empty in a bundle from before there were codes.

    @classmethod
    def of(cls, check: str, promise: str, violations: Iterable[Violation]) -> "Finding":
        """The red finding that these violations make."""
        ordered = sorted(violations, key=lambda violation: rank(violation.severity))
        first = ordered[0]
        return cls(
            check=check,
            verdict=Verdict.FAIL if first.severity else Verdict.UNKNOWN,
            message=first.message,
            promise=promise,
            evidence=first.evidence,
            next_actions=first.next_actions,
            code=first.code,
            severity=first.severity,
            codes=[violation.code for violation in ordered],
            violations=ordered,
        )


class Result(Struct, frozen=True, kw_only=True):
    """A judged case."""

    engine: str = ""
    scenario: str
    title: str = ""
    io: str
    agent: str
    seed: int = 0
    verdict: Verdict
    seconds: float = 0.0
    isolated: bool | None = None  # None: the case was not run.
    bundle: str | None = None
    repeat: str = ""
    notes: list[str] = []
    untested: list[str] = []  # The checks that its scenario is there for, and that skipped.
    checks: list[Finding] = []

    @property
    def is_new(self) -> bool:
        """Red beyond the baseline."""
        return any(finding.verdict.red and not finding.known for finding in self.checks)

    @property
    def defects(self) -> list[Finding]:
        """Its red findings, without those that only follow from another."""
        return [finding for finding in self.checks if finding.verdict.red and not finding.follows]

    @property
    def label(self) -> str:
        return f"{self.scenario} [{self.io}, {self.agent}]"


class Unjudged(Struct, frozen=True, kw_only=True):
    """A case that gave no verdict."""

    scenario: str
    io: str
    message: str
    output: str = ""
    repeat: str = ""
