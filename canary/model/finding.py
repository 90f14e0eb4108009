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


class Finding(Struct, frozen=True, kw_only=True):
    check: str = ""
    verdict: Verdict
    message: str
    promise: str = ""
    evidence: list[str] = []
    next_actions: list[str] = []
    follows: str | None = None  # The check whose failure explains this one.
    explains: tuple[str, ...] = ()  # From a check to the judge: it explains only these, not all that it may.
    known: bool = False  # The baseline lists it.

    @classmethod
    def passed(cls, message: str, evidence: Iterable[str] = ()) -> "Finding":
        return cls(verdict=Verdict.PASS, message=message, evidence=list(evidence))

    @classmethod
    def failed(cls, message: str, evidence: Iterable[str] = (), advice: str | None = None) -> "Finding":
        return cls(
            verdict=Verdict.FAIL, message=message, evidence=list(evidence), next_actions=[advice] if advice else []
        )

    @classmethod
    def skipped(cls, reason: str) -> "Finding":
        return cls(verdict=Verdict.SKIP, message=reason)

    @classmethod
    def unknown(cls, reason: str, evidence: Iterable[str] = ()) -> "Finding":
        return cls(verdict=Verdict.UNKNOWN, message=reason, evidence=list(evidence))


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
