"""The words of a report, as lines that are safe to print."""

from collections.abc import Collection

from canary.model.finding import Finding, Result, Unjudged, Verdict
from canary.model.plain import inert, shorten
from canary.report.summary import Summary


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
    for finding in (finding for finding in result.checks if finding.verdict.red):
        consequences = [other.check for other in result.checks if other.follows == finding.check]
        if finding.follows and (finding.known or not any(f.known for f in result.checks if f.check == finding.follows)):
            continue
        standing = " is unknown" * (finding.verdict is Verdict.UNKNOWN) + " (known)" * finding.known
        lines.append(f"{finding.check}{standing}: {finding.message}")
        if not finding.known and kind_of(finding) not in told:
            lines += [f"  promise: {finding.promise}"] if finding.promise else []
            lines += [f"  {entry}" for entry in finding.evidence]
            lines += [f"  for the same reason: {', '.join(consequences)}"] if consequences else []
            lines += [f"  next: {action}" for action in finding.next_actions]
    lines += [f"bundle: {result.bundle}"] if result.bundle else []
    return [inert(line) for line in [*lines, f"repeat: {result.repeat}"]]


def kind_of(finding: Finding) -> str:
    """What stays the same when one defect shows in many cases: the check, and the advice or else the message."""
    return f"{finding.check}/{finding.verdict}/{finding.next_actions or finding.message}"


def by_kind(summary: Summary) -> list[list[tuple[Result, Finding]]]:
    """Each kind of new defect once, the most frequent first."""
    kinds: dict[str, list[tuple[Result, Finding]]] = {}
    for result in summary.ordered:
        for finding in (finding for finding in result.defects if not finding.known):
            kinds.setdefault(kind_of(finding), []).append((result, finding))
    return sorted(kinds.values(), key=len, reverse=True)


def defects(summary: Summary) -> list[str]:
    lines = []
    for seen in by_kind(summary):
        (result, finding), more = seen[0], f" and {len(seen) - 1} more" * (len(seen) > 1)
        lines.append(f"  {finding.check}: {shorten(finding.message, 110)} ({result.scenario}{more})")
    return [f"{len(lines)} distinct finding{'s' * (len(lines) > 1)}:", *lines] if lines else []


def explain_unjudged(case: Unjudged) -> list[str]:
    output = [f"  | {shorten(line, 2000)}" for line in case.output.rstrip().split("\n")] if case.output.strip() else []
    said = ["its output:", *output] if output else ["it printed nothing"]
    return [inert(line) for line in [case.message, *said, f"repeat: {case.repeat}"]]


def counts(summary: Summary) -> str:
    cases = summary.cases
    counts = [f"{cases[Verdict.PASS]} passed", f"{cases[Verdict.FAIL]} failed"]
    others = {"unknown": cases[Verdict.UNKNOWN], "skipped": cases[Verdict.SKIP], "not judged": len(summary.unjudged)}
    counts += [f"{count} {name}" for name, count in others.items() if count]
    counts += [f"{summary.known_cases} of them in the baseline"] * bool(summary.known_cases)
    return ", ".join(counts)


def closing(summary: Summary, seconds: float) -> list[str]:
    lines = (defects(summary) if len(summary.results) > 2 else []) + [f"mended: {known}" for known in summary.mended]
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
