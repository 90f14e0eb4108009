"""The promises that a run could not test, and what would test them."""

from collections import Counter
from typing import NamedTuple

from canary.findings.result import Finding, Result, Verdict


def untested_promises(results: list[Result]) -> list[Finding]:
    """One skip for each check that some scenario is there for and that no case judged. It names a key, if any does."""
    judged = {one.check for result in results for one in result.checks if one.verdict is not Verdict.SKIP}
    skips = [
        _Skip(result, finding)
        for result in results
        for finding in result.checks
        if finding.check in result.untested and finding.check not in judged
    ]
    best: dict[str, Finding] = {}
    for skip in sorted(skips, key=_tells_least):
        best.setdefault(skip.finding.check, skip.finding)
    return sorted(best.values(), key=lambda finding: (finding.needs is None, finding.needs, finding.check))


class _Skip(NamedTuple):
    result: Result
    finding: Finding


def _tells_least(skip: _Skip) -> tuple[bool, bool]:
    """A case that ran lacks only its check's key. One that did not run may lack another behind its scenario's."""
    return skip.finding.needs is None, not skip.result.was_judged


def keys_for_cases_not_run(results: list[Result]) -> Counter[str]:
    """For each thing that the profile lacks, how many cases did not run for want of it."""
    not_run = (result for result in results if result.checks and not result.was_judged)
    return Counter(key for result in not_run if (key := result.checks[0].needs))
