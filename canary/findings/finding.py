"""A finding is one thing to fix. A run has one for each code and signature, however many cases show it."""

import shlex
from collections import Counter
from typing import NamedTuple

from msgspec import Struct

from canary.findings.place import Location, Place
from canary.findings.result import CheckResult, Defect, Result, Severity, Violation, rank


class CaseName(Struct, frozen=True):
    scenario: str
    io: str
    agent: str

    @classmethod
    def of(cls, result: Result) -> "CaseName":
        return cls(result.scenario, result.io, result.agent)


class Finding(Struct, frozen=True, kw_only=True):
    """An entry of `findings` in the JSON report. From `check` to `repeat`, it speaks of its first case."""

    code: str
    signature: str
    severity: Severity | None
    check: str
    meaning: str
    message: str
    evidence: list[str]
    fix: str
    location: Location | None
    place: Place | None
    repeat: str
    known: bool  # In every case.
    fails_gate: bool  # In some case.
    follows: str | None  # The code that explains it, if it only ever shows as a consequence.
    follows_signature: str | None
    cases: list[CaseName]
    explain: str  # The command that explains the code.

    @property
    def defect(self) -> Defect:
        return Defect(self.code, self.signature)

    @property
    def cause(self) -> Defect | None:
        return Defect(self.follows, self.follows_signature or "") if self.follows else None


class Root(NamedTuple):
    """What a report for people lists: a finding, and those that it explains."""

    finding: Finding
    consequences: list[Finding]


class _Occurrence(NamedTuple):
    result: Result
    checked: CheckResult
    violation: Violation


def explain_command(code: str) -> str:
    """A code may come from a bundle that somebody else made, so it is quoted."""
    return f"canary explain {shlex.quote(code)}"


def findings_in(results: list[Result]) -> list[Finding]:
    """In the order in which to fix them."""
    occurrences: dict[Defect, list[_Occurrence]] = {}
    for result in results:
        for checked, violation in result.breakages:
            occurrences.setdefault(violation.defect, []).append(_Occurrence(result, checked, violation))
    best_first = [sorted(same, key=_tells_least) for same in occurrences.values()]
    return [_finding_of(same) for same in sorted(best_first, key=_can_wait)]


def _tells_least(one: _Occurrence) -> tuple[bool, bool, int, bool]:
    """The best sample is new, follows from nothing, has an ordinary trigger, and is what its scenario is about."""
    result, checked, violation = one
    return violation.known, violation.follows is not None, result.rarity, result.proves != [checked.check]


def _can_wait(same: list[_Occurrence]) -> tuple[int, bool, int, int, Defect]:
    """By severity. Then causes come before consequences, the ordinary before the rare, and the frequent first."""
    alone = [one for one in same if one.violation.follows is None]
    rarity = min(one.result.rarity for one in alone or same)
    return rank(same[0].violation.severity), not alone, rarity, -len(alone or same), same[0].violation.defect


def _finding_of(same: list[_Occurrence]) -> Finding:
    """It follows from another only if the run never shows it without a cause."""
    causes = Counter(one.violation.follows for one in same)
    cause = None if None in causes else causes.most_common(1)[0][0]
    result, checked, violation = same[0]
    return Finding(
        code=violation.code,
        signature=violation.signature,
        severity=violation.severity,
        check=checked.check,
        meaning=violation.meaning,
        message=violation.message,
        evidence=violation.evidence,
        fix=violation.fix,
        location=violation.place.location if violation.place else None,
        place=violation.place,
        repeat=result.repeat,
        known=all(one.violation.known for one in same),
        fails_gate=any(one.violation.fails_gate for one in same),
        follows=cause.code if cause else None,
        follows_signature=cause.signature if cause else None,
        cases=list(dict.fromkeys(CaseName.of(one.result) for one in same)),
        explain=explain_command(violation.code),
    )


def new_roots(results: list[Result]) -> list[Root]:
    """The findings that the baseline lacks, each consequence under its cause."""
    findings = {finding.defect: finding for finding in findings_in(results) if not finding.known}
    folded = [one for one in findings.values() if one.cause and _folds_into(findings.get(one.cause), one)]
    return [
        Root(finding, [one for one in folded if one.cause == finding.defect])
        for finding in findings.values()
        if finding not in folded
    ]


def _folds_into(cause: Finding | None, finding: Finding) -> bool:
    """What fails the gate is never put under something that does not."""
    return cause is not None and (cause.fails_gate or not finding.fails_gate)
