"""A finding is one thing to fix. A run has one for each code, however many cases show it."""

import shlex
from typing import NamedTuple

from msgspec import Struct

from canary.findings.result import CheckResult, Result, Severity, Violation, rank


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
    severity: Severity | None
    check: str
    meaning: str
    message: str
    evidence: list[str]
    fix: str
    repeat: str
    known: bool  # In every case.
    fails_gate: bool  # In some case.
    follows: str | None  # The code that explains it, if it only ever shows as a consequence.
    cases: list[CaseName]
    explain: str  # The command that explains the code.


class Root(NamedTuple):
    """What a report for people lists: a code, and those that it explains."""

    finding: Finding
    consequences: list[Finding]


class _Occurrence(NamedTuple):
    result: Result
    checked: CheckResult
    violation: Violation


def explain_command(code: str) -> str:
    """A code may come from a bundle that somebody else made, so it is quoted."""
    return f"canary explain {shlex.quote(code)}"


def by_code(results: list[Result]) -> list[Finding]:
    """The most severe first. Within a severity, causes come before consequences, and the frequent before the rare."""
    occurrences: dict[str, list[_Occurrence]] = {}
    for result in results:
        for checked in result.checks:
            for violation in checked.violations:
                occurrences.setdefault(violation.code, []).append(_Occurrence(result, checked, violation))
    findings = map(_finding_of, occurrences.values())
    return sorted(findings, key=lambda one: (rank(one.severity), one.follows is not None, -len(one.cases), one.code))


def _tells_least(one: _Occurrence) -> tuple[bool, bool, bool]:
    """The best sample is one that the baseline lacks, that nothing else explains, and whose scenario is about it."""
    return one.violation.known, one.checked.follows is not None, one.result.proves != [one.checked.check]


def _finding_of(occurrences: list[_Occurrence]) -> Finding:
    ordered = sorted(occurrences, key=_tells_least)
    result, checked, violation = ordered[0]
    cause = result.cause_of(checked)
    only_follows = all(one.checked.follows for one in ordered)
    return Finding(
        code=violation.code,
        severity=violation.severity,
        check=checked.check,
        meaning=violation.meaning,
        message=violation.message,
        evidence=violation.evidence,
        fix=" ".join(violation.next_actions),
        repeat=result.repeat,
        known=all(one.violation.known for one in ordered),
        fails_gate=any(one.violation.fails_gate for one in ordered),
        follows=cause.code if cause and only_follows else None,
        cases=list(dict.fromkeys(CaseName.of(one.result) for one in ordered)),
        explain=explain_command(violation.code),
    )


def new_roots(results: list[Result]) -> list[Root]:
    """The codes that the baseline lacks, each consequence under its cause."""
    findings = {finding.code: finding for finding in by_code(results) if not finding.known}
    folded = [finding for finding in findings.values() if _folds_into(findings.get(finding.follows or ""), finding)]
    return [
        Root(finding, [one for one in folded if one.follows == finding.code])
        for finding in findings.values()
        if finding not in folded
    ]


def _folds_into(cause: Finding | None, finding: Finding) -> bool:
    """What fails the gate is never put under something that does not."""
    return cause is not None and (cause.fails_gate or not finding.fails_gate)
