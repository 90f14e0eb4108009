"""What a check says of a history, and what the suite says of a case."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from canary.findings.box import Box
from canary.findings.place import Place

PROFILE_FAULT = "profile-misreads-harness"  # The code of an unknown that is a fault of the profile.


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    SKIP = "skip"
    UNKNOWN = "unknown"

    @property
    def red(self) -> bool:
        return self in (Verdict.FAIL, Verdict.UNKNOWN)


_WORST_FIRST = (Verdict.FAIL, Verdict.UNKNOWN, Verdict.PASS, Verdict.SKIP)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """A skip counts only where there is nothing else: skips alone are no pass."""
    return min(verdicts, key=_WORST_FIRST.index, default=Verdict.SKIP)


class Severity(StrEnum):
    """The most severe first."""

    HIGH = "high"  # After something ordinary, its user is told something untrue, or loses work, money or control.
    MEDIUM = "medium"  # The user is left in the dark, or meets the above only after something rare.
    ADVICE = "advice"  # The user might have chosen the same.


def rank(severity: Severity | None) -> int:
    """For sorting, the most severe first. An `unknown` has no severity, and comes last."""
    return [*Severity, None].index(severity)


class Defect(Struct, frozen=True, order=True):
    """What is the same wherever one thing to fix shows."""

    code: str
    signature: str = ""  # What provoked it and how it showed, where that tells two defects of one code apart.


class Violation(Struct, frozen=True, kw_only=True):
    """One rule of a check that a case broke or, with no severity, one reason why the check could not tell."""

    code: str
    signature: str = ""
    severity: Severity | None
    meaning: str = ""  # What the code means, in any case.
    message: str  # What happened in this one.
    evidence: list[str] = []
    also: list[str] = []  # The other ways in which this case shows the same defect.
    next_actions: list[str] = []
    follows: Defect | None = None  # Another of this case's, which explains it and which nothing explains.
    place: Place | None = None
    known: bool = False  # The baseline lists it.
    tolerated: bool = False  # Its severity is below `fail_on`.

    @property
    def fails_gate(self) -> bool:
        return not self.known and not self.tolerated

    @property
    def defect(self) -> Defect:
        return Defect(self.code, self.signature)

    @property
    def fix(self) -> str:
        return " ".join(self.next_actions)


class CheckResult(Struct, frozen=True, kw_only=True):
    """What one check says of one case. If it is red, its message, evidence and code are its worst violation's."""

    check: str = ""
    verdict: Verdict
    message: str
    promise: str = ""
    evidence: list[str] = []
    next_actions: list[str] = []
    follows: str | None = None  # The other check whose failure explains all of this one's.
    explains: tuple[str, ...] = ()  # Always empty. Reports have had this key from the start, so it stays.
    known: bool = False  # The baseline lists all its violations.
    code: str | None = None
    severity: Severity | None = None
    codes: list[str] = []
    violations: list[Violation] = []
    needs: str | None = None  # Of a skip: the key of the profile with which it could have been judged.

    @classmethod
    def of(cls, check: str, promise: str, violations: Iterable[Violation]) -> "CheckResult":
        """The red result that these violations make."""
        ordered = sorted(violations, key=lambda one: (rank(one.severity), one.follows is not None))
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
            codes=list(dict.fromkeys(violation.code for violation in ordered)),
            violations=ordered,
        )

    @property
    def is_new(self) -> bool:
        return self.verdict.red and not self.known

    @property
    def fails_gate(self) -> bool:
        return any(violation.fails_gate for violation in self.violations)

    def with_violations(self, violations: list[Violation]) -> "CheckResult":
        """The same result, once the gate has marked its violations."""
        if not violations:
            return self
        return replace(self, violations=violations, known=all(violation.known for violation in violations))

    def following(self, cause: "CheckResult") -> "CheckResult":
        """The same result, as a consequence of that one."""
        first = cause.violations[0]
        violations = [replace(one, follows=first.follows or first.defect) for one in self.violations]
        return replace(self, violations=violations, follows=cause.check)


class Breakage(NamedTuple):
    checked: CheckResult
    violation: Violation


class Times(Struct, frozen=True):
    """Of a case whose clock skips waits."""

    harness_s: float  # How long the run took, as the harness saw it.
    skipped_s: float


class Result(Struct, frozen=True, kw_only=True):
    """A judged case."""

    harness: str = field(default="", name="engine")
    scenario: str
    title: str = ""
    io: str
    agent: str
    seed: int = 0
    rarity: int = 0  # How seldom real use brings what its scenario does. 0 is ordinary.
    profile: str | None = None  # The path of its file, unless that comes with the canary.
    verdict: Verdict
    skip_reason: str | None = None
    seconds: float = 0.0  # Real ones.
    clock: Times | None = None  # None: it ran on the real one, or not at all.
    isolated: bool | None = None  # None: the case was not run.
    enforced: Box | None = None  # None: it had no real processes.
    bundle: str | None = None
    repeat: str = ""
    notes: list[str] = []
    proves: list[str] = []  # The checks that its scenario is there for.
    untested: list[str] = []  # Those of them that skipped.
    checks: list[CheckResult] = []

    @property
    def is_new(self) -> bool:
        """Red beyond the baseline."""
        return any(checked.is_new for checked in self.checks)

    @property
    def fails_gate(self) -> bool:
        return any(checked.fails_gate for checked in self.checks)

    @property
    def is_tolerated(self) -> bool:
        """Red beyond the baseline, but only below `fail_on`."""
        return self.is_new and not self.fails_gate

    @property
    def has_profile_fault(self) -> bool:
        return any(PROFILE_FAULT in checked.codes for checked in self.checks)

    @property
    def was_judged(self) -> bool:
        """Whether any check was. The case may still be a skip, if none was that its scenario is there for."""
        return any(checked.verdict is not Verdict.SKIP for checked in self.checks)

    @property
    def defects(self) -> list[CheckResult]:
        """Its red checks, without those that only follow from another."""
        return [checked for checked in self.checks if checked.verdict.red and not checked.follows]

    @property
    def breakages(self) -> list[Breakage]:
        return [Breakage(checked, violation) for checked in self.checks for violation in checked.violations]

    @property
    def to_tell(self) -> list[Breakage]:
        """Those that get an entry of their own in a report."""
        return [one for one in self.breakages if not self._is_told_with_its_cause(one.violation)]

    def told_with(self, cause: Violation) -> list[Violation]:
        violations = (violation for _, violation in self.breakages if violation.follows == cause.defect)
        return list(filter(self._is_told_with_its_cause, violations))

    def _is_told_with_its_cause(self, violation: Violation) -> bool:
        """A consequence needs no entry of its own, unless the gate excuses its cause and not it."""
        cause = next((other for _, other in self.breakages if other.defect == violation.follows), None)
        if cause is None or (cause.known and not violation.known):
            return False
        return cause.fails_gate or not violation.fails_gate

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
