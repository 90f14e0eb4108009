"""Compares results with a baseline: which findings it knows, which are mended, and what it becomes when updated."""

from collections.abc import Iterable

from msgspec.structs import replace

from canary.findings.result import PROFILE_FAULT, CheckResult, Result, Verdict
from canary.spec.baseline import VERSION, Baseline, Known


def entry_for(result: Result, check: str, code: str | None = None) -> Known:
    return Known(result.scenario, result.agent, result.io, check, code)


def is_known(baseline: Baseline, result: Result, check: str, code: str) -> bool:
    is_listed = entry_for(result, check, code) in baseline.entries or entry_for(result, check) in baseline.entries
    return is_listed and _may_excuse(baseline, code)


def is_known_anywhere(baseline: Baseline, check: str, code: str) -> bool:
    is_listed = any(entry.check == check and entry.code in (code, None) for entry in baseline.findings)
    return is_listed and _may_excuse(baseline, code)


def _may_excuse(baseline: Baseline, code: str) -> bool:
    """A fault of the profile keeps a check from judging."""
    return code != PROFILE_FAULT or baseline.excuses_profile_faults


def mended(baseline: Baseline, results: list[Result]) -> list[Known]:
    """A case that was not run says nothing about its entries."""
    judged = {entry_for(result, one.check): (result, one) for result in results for one in result.checks}
    entries = []
    for entry in _in_order(baseline.entries):
        seen = judged.get(replace(entry, code=None))
        if seen and _is_mended(baseline, entry, *seen):
            entries.append(entry)
    return entries


def _is_mended(baseline: Baseline, entry: Known, result: Result, checked: CheckResult) -> bool:
    if checked.verdict is Verdict.PASS:
        return True
    if checked.verdict is not Verdict.FAIL:
        return False  # A skip or an unknown shows nothing.
    if any(violation.severity is None for violation in checked.violations):
        return False  # The defect may be in the part that could not be judged.
    codes = [violation.code for violation in checked.violations]
    if entry.code is None or entry.code in codes:
        return False  # It still fails.
    # A new code may be the same defect in another form, or may hide it.
    return all(is_known(baseline, result, checked.check, code) for code in codes)


def updated(baseline: Baseline, results: list[Result]) -> Baseline:
    """In the current version. An entry goes only when it is mended, or when codes take its place."""
    entries = set(baseline.entries).difference(mended(baseline, results))
    for result in results:
        for checked in result.checks:
            any_code = entry_for(result, checked.check)
            if checked.verdict is Verdict.FAIL:
                entries.discard(any_code)
            if any_code not in entries:
                codes = {violation.code for violation in checked.violations} - {PROFILE_FAULT}
                entries.update(replace(any_code, code=code) for code in codes)
    return Baseline(VERSION, baseline.harness, _in_order(entries))


def _in_order(entries: Iterable[Known]) -> list[Known]:
    return sorted(entries, key=lambda entry: (entry.scenario, entry.agent, entry.io, entry.check, entry.code or ""))
