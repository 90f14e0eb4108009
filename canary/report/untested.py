"""The promises that a run could not test, and what would test them."""

from collections import Counter
from typing import NamedTuple

from canary.findings.result import CheckResult, Result, Verdict


def untested_promises(results: list[Result]) -> list[CheckResult]:
    """One skip for each check that some scenario is there for and that no case judged. It names a key, if any does."""
    judged = {one.check for result in results for one in result.checks if one.verdict is not Verdict.SKIP}
    skips = [
        _Skip(result, checked)
        for result in results
        for checked in result.checks
        if checked.check in result.untested and checked.check not in judged
    ]
    best: dict[str, CheckResult] = {}
    for skip in sorted(skips, key=_tells_least):
        best.setdefault(skip.checked.check, skip.checked)
    return sorted(best.values(), key=lambda one: (one.needs is None, one.needs, one.check))


class _Skip(NamedTuple):
    result: Result
    checked: CheckResult


def _tells_least(skip: _Skip) -> tuple[bool, bool]:
    """A case that ran lacks only its check's key. One that did not run may lack another behind its scenario's."""
    return skip.checked.needs is None, not skip.result.was_judged


def keys_for_cases_not_run(results: list[Result]) -> Counter[str]:
    """For each thing that the profile lacks, how many cases did not run for want of it."""
    not_run = (result for result in results if result.checks and not result.was_judged)
    return Counter(key for result in not_run if (key := result.checks[0].needs))
