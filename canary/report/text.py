"""The words of a report, as lines that are safe to print."""

from collections.abc import Collection

from canary.model.finding import Finding, Result, Unjudged, Verdict
from canary.model.plain import count_of, inert, shorten
from canary.report.summary import Summary

_RECAP_CASES_MIN = 3  # The findings of fewer cases are still on screen, and need no recap.
_RECAP_MESSAGE_CHARS = 110
_OUTPUT_LINE_CHARS = 2000


def headline(result: Result) -> str:
    skipped = sum(finding.verdict is Verdict.SKIP for finding in result.checks)
    if result.verdict is Verdict.SKIP:
        return inert(f"{result.label}: {result.checks[0].message}")
    counts = f"{len(result.checks) - skipped} checks" + (f", {skipped} skipped" if skipped else "")
    untested = f"; not tested, though it is there for that: {', '.join(result.untested)}" if result.untested else ""
    return inert(f"{result.label}  {counts}, {result.seconds:.1f} s{untested}")


def explain(result: Result, told: Collection[str] = ()) -> list[str]:
    """A red case: each defect with its promise and evidence, then the bundle and the command that repeats it.

    A defect whose kind is in `told` gets one line.
    """
    lines = [result.title] if result.title else []
    for finding in result.checks:
        if not finding.verdict.red or _is_told_with_its_cause(finding, result):
            continue
        lines.append(f"{finding.check}{_standing(finding)}: {finding.message}")
        if not finding.known and kind_of(finding) not in told:
            lines += _details(finding, result)
    if result.bundle:
        lines.append(f"bundle: {result.bundle}")
    return [inert(line) for line in [*lines, f"repeat: {result.repeat}"]]


def _is_told_with_its_cause(finding: Finding, result: Result) -> bool:
    """A consequence gets no entry of its own, unless it is new and the baseline has only its cause."""
    if not finding.follows:
        return False
    cause_is_known = any(other.known for other in result.checks if other.check == finding.follows)
    return finding.known or not cause_is_known


def _standing(finding: Finding) -> str:
    unknown = " is unknown" if finding.verdict is Verdict.UNKNOWN else ""
    return f"{unknown} (known)" if finding.known else unknown


def _details(finding: Finding, result: Result) -> list[str]:
    lines = [f"promise: {finding.promise}"] if finding.promise else []
    lines += finding.evidence
    if consequences := [other.check for other in result.checks if other.follows == finding.check]:
        lines.append(f"for the same reason: {', '.join(consequences)}")
    lines += [f"next: {action}" for action in finding.next_actions]
    return [f"  {line}" for line in lines]


def and_more(count: int) -> str:
    """What follows the first of `count` things."""
    return f" and {count - 1} more" if count > 1 else ""


def kind_of(finding: Finding) -> str:
    """What stays the same when one defect shows in many cases: the check, and the advice or else the message."""
    return f"{finding.check}/{finding.verdict}/{finding.next_actions or finding.message}"


def by_kind(results: list[Result]) -> list[list[tuple[int, Finding]]]:
    """Each kind of new defect once, the most frequent first, with the index of each result that shows it."""
    kinds: dict[str, list[tuple[int, Finding]]] = {}
    for index, result in enumerate(results):
        for finding in (finding for finding in result.defects if not finding.known):
            kinds.setdefault(kind_of(finding), []).append((index, finding))
    return sorted(kinds.values(), key=len, reverse=True)


def defects(summary: Summary) -> list[str]:
    lines, results = [], summary.ordered
    for seen in by_kind(results):
        index, finding = seen[0]
        where = f"{results[index].scenario}{and_more(len(seen))}"
        lines.append(f"  {finding.check}: {shorten(finding.message, _RECAP_MESSAGE_CHARS)} ({where})")
    return [f"{count_of(len(lines), 'distinct finding')}:", *lines] if lines else []


def explain_unjudged(case: Unjudged) -> list[str]:
    if output := case.output.rstrip():
        said = ["its output:", *(f"  | {shorten(line, _OUTPUT_LINE_CHARS)}" for line in output.split("\n"))]
    else:
        said = ["it printed nothing"]
    return [inert(line) for line in [case.message, *said, f"repeat: {case.repeat}"]]


def counts(summary: Summary) -> str:
    cases = summary.cases
    counts = [f"{cases[Verdict.PASS]} passed", f"{cases[Verdict.FAIL]} failed"]
    others = {"unknown": cases[Verdict.UNKNOWN], "skipped": cases[Verdict.SKIP], "not judged": len(summary.unjudged)}
    counts += [f"{count} {name}" for name, count in others.items() if count]
    if summary.known_cases:
        counts.append(f"{summary.known_cases} of them in the baseline")
    return ", ".join(counts)


def closing(summary: Summary, seconds: float) -> list[str]:
    lines = defects(summary) if len(summary.results) >= _RECAP_CASES_MIN else []
    lines += [f"mended: {known}" for known in summary.mended]
    lines += [f"{summary.engine}: {counts(summary)} in {seconds:.1f} s; {summary.skipped_checks} checks skipped"]
    return [inert(line) for line in lines + remarks(summary)]


def remarks(summary: Summary) -> list[str]:
    cases, lines = summary.cases, sorted({note for result in summary.results for note in result.notes})
    if any(result.isolated is False for result in summary.results):
        lines.append("Network isolation was not enforced: this system does not allow network namespaces.")
    if summary.accepted:
        lines.append("The baseline now holds these findings.")
    elif summary.mended:
        lines.append("Run again with --update-baseline, so that what is mended stays mended.")
    if summary.interrupted:
        lines.append("Interrupted: the remaining cases did not run.")
    elif summary.cut_short:
        lines.append("Not every case ran.")
    elif summary.gave_up:
        lines.append("Any remaining cases were not tried.")
    elif summary.results and cases[Verdict.SKIP] == len(summary.results):
        lines.append("Every check skipped, so nothing was judged.")
    return lines
