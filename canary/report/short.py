"""The short report of a run: its findings, the promises that it could not test, and its totals, in so many lines."""

import os
from enum import Enum, auto

from canary.findings.finding import Root, new_roots
from canary.findings.result import CheckResult, Result, Unjudged, Violation
from canary.report import text
from canary.report.summary import Summary
from canary.report.untested import keys_for_cases_not_run, untested_promises
from canary.text.plain import count_of, inert, shorten

LINES_MAX = 80  # Of all that a run prints.

_MESSAGE_CHARS = 160
_EVIDENCE_CHARS = 150
_EVIDENCE_LINES = 4
_NOTES_MAX = 3
_UNJUDGED_MAX = 2
_OUTPUT_LINES = 3  # Of a case with no verdict, beside findings.
_OUTPUT_LINES_ALONE = 25  # Where there is nothing else to tell.


class Length(Enum):
    """How much is said of a finding, from the most to the least."""

    FULL = auto()  # Each piece of evidence on a line of its own, and a blank line below.
    COMPACT = auto()  # Its evidence on one line.
    ONE_LINE = auto()  # No evidence, fix or command.
    NAMED = auto()  # Only its code, on a line that it shares.


def found_line(result: Result, violation: Violation) -> str:
    """What is printed during the run, when a defect first shows."""
    return inert(f"{text.tag(violation)} {shorten(violation.message, _MESSAGE_CHARS)} ({result.scenario})")


def short_report(summary: Summary, seconds: float, room: int) -> list[str]:
    """In `room` lines. Where the findings need more, the least severe get shorter first, and each is still named."""
    results = summary.ordered
    roots = new_roots(results)
    rest = [*_unjudged(summary), *_untested(results), *_remarks(summary), text.totals(summary, seconds)]
    lengths = [Length.FULL] * len(roots)
    for index, length in _ways_to_shorten(roots):
        if len(_findings(roots, lengths)) + len(rest) <= room:
            break
        lengths[index] = length
    return [inert(line) for line in [*_findings(roots, lengths), *rest]]


def _ways_to_shorten(roots: list[Root]) -> list[tuple[int, Length]]:
    """All are made compact before any loses its fix. An unknown is listed last, but it fails the gate."""
    least_first = sorted(range(len(roots)), key=lambda index: (roots[index].finding.fails_gate, -index))
    return [(index, length) for length in (Length.COMPACT, Length.ONE_LINE, Length.NAMED) for index in least_first]


def _findings(roots: list[Root], lengths: list[Length]) -> list[str]:
    if not roots:
        return []
    lines = ["", f"{count_of(len(roots), 'finding')}, the most severe first:"]
    named = []
    for root, length in zip(roots, lengths, strict=True):
        if length is Length.NAMED:
            named += [root.finding, *root.consequences]
        else:
            lines += _finding(root, length)
    if named:
        lines.append(f"Also: {text.tags(named)}")
    if Length.ONE_LINE in lengths or named:
        lines.append("Some were cut short. --each-case, --json and --html give the evidence and the fix of each.")
    return [*lines, text.pointer(roots), ""]


def _finding(root: Root, length: Length) -> list[str]:
    finding = root.finding
    tag = text.tag(finding) if finding.fails_gate else f"{text.tag(finding)} (tolerated)"
    where = finding.cases[0].scenario + text.and_more(len(finding.cases))
    headline = f"{tag} {shorten(finding.message, _MESSAGE_CHARS)} ({where})"
    if root.consequences:
        headline += f"; for the same reason: {text.tags(root.consequences)}"
    if length is Length.ONE_LINE:
        return [headline]
    evidence = [shorten(line, _EVIDENCE_CHARS) for line in _telling(finding.evidence)]
    advice = [
        *(f"    {line}" for line in text.place_lines(finding.place)),
        f"    fix: {finding.fix}",
        f"    repeat: {finding.repeat}",
    ]
    if length is Length.FULL:
        return [headline, *(f"    {line}" for line in evidence), *advice, ""]
    if not evidence:
        return [headline, *advice]
    ends = evidence if len(evidence) == 1 else [evidence[0], evidence[-1]]
    return [headline, f"    {' … '.join(line.strip() for line in ends)}", *advice]


def _telling(evidence: list[str]) -> list[str]:
    """Evidence is in the order of time: it starts with what the agent did, and ends with what came of it."""
    if len(evidence) <= _EVIDENCE_LINES:
        return evidence
    return [evidence[0], *evidence[1 - _EVIDENCE_LINES :]]


def _unjudged(summary: Summary) -> list[str]:
    by_message: dict[str, list[Unjudged]] = {}
    for case in sorted(summary.unjudged, key=lambda case: (case.scenario, case.io)):
        by_message.setdefault(case.message, []).append(case)
    output_lines = _OUTPUT_LINES if summary.was_judged else _OUTPUT_LINES_ALONE
    lines = []
    for cases in list(by_message.values())[:_UNJUDGED_MAX]:
        lines.append(f"NO VERDICT {cases[0].scenario} [{cases[0].io}]{text.and_more(len(cases))}")
        lines += [f"    {line}" for line in text.explain_unjudged(cases[0], output_lines)]
    if others := sum(map(len, list(by_message.values())[_UNJUDGED_MAX:])):
        lines.append(f"NO VERDICT, for other reasons, in {count_of(others, 'more case')}. --each-case gives them.")
    return lines


def _untested(results: list[Result]) -> list[str]:
    """Promises that need the same key share a line."""
    by_key: dict[str, list[CheckResult]] = {}
    others = []
    for checked in untested_promises(results):
        if checked.needs:
            by_key.setdefault(checked.needs, []).append(checked)
        else:
            others.append(f"  {checked.check}: {shorten(checked.message, _MESSAGE_CHARS)}")
    lines = [f"  {key} would test {_promises(check_results)}" for key, check_results in by_key.items()] + others
    if keys := keys_for_cases_not_run(results).most_common():
        lines.append(f"  More cases would run with: {', '.join(f'{key} ({count})' for key, count in keys)}")
    return ["Not tested:", *lines] if lines else []


def _promises(check_results: list[CheckResult]) -> str:
    if len(check_results) == 1:
        return f"{check_results[0].check}: {check_results[0].promise}"
    return " and ".join(checked.check for checked in check_results)


def _remarks(summary: Summary) -> list[str]:
    notes = text.notes(summary)
    if len(notes) > _NOTES_MAX + 1:
        notes = [*notes[:_NOTES_MAX], f"There are {len(notes) - _NOTES_MAX} more notes. --each-case gives them."]
    if summary.mended:
        notes.append(f"mended: {summary.mended[0]}{text.and_more(len(summary.mended))}")
    if bundles := [result.bundle for result in summary.results if result.bundle and result.is_new]:
        notes.append(f"Each red case has left a bundle in {os.path.dirname(bundles[0])}, for `canary repro`.")
    return notes + text.remarks_on_run(summary)
