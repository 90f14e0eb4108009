"""The words of a report, as lines that are safe to print."""

from canary.model.finding import Result, Unjudged, Verdict
from canary.model.plain import inert, shorten
from canary.report.summary import Summary


def headline(result: Result) -> str:
    skipped = sum(finding.verdict is Verdict.SKIP for finding in result.checks)
    if result.verdict is Verdict.SKIP:
        return inert(f"{result.label}: {result.checks[0].message}")
    counts = f"{len(result.checks) - skipped} checks" + (f", {skipped} skipped" if skipped else "")
    return inert(f"{result.label}  {counts}, {result.seconds:.1f} s")


def explain(result: Result) -> list[str]:
    """A red case: each broken promise with its evidence, then the bundle and the command that repeats it."""
    lines = [result.title] if result.title else []
    for finding in (finding for finding in result.checks if finding.verdict.red):
        lines.append(f"{finding.check}{' is unknown' if finding.verdict is Verdict.UNKNOWN else ''}: {finding.message}")
        lines += [f"  promise: {finding.promise}"] if finding.promise else []
        lines += [f"  {entry}" for entry in finding.evidence]
        lines += [f"  next: {action}" for action in finding.next_actions]
    lines += [f"bundle: {result.bundle}"] if result.bundle else []
    return [inert(line) for line in [*lines, f"repeat: {result.repeat}"]]


def explain_unjudged(case: Unjudged) -> list[str]:
    output = [f"  | {shorten(line, 2000)}" for line in case.output.rstrip().split("\n")] if case.output.strip() else []
    said = ["its output:", *output] if output else ["it printed nothing"]
    return [inert(line) for line in [case.message, *said, f"repeat: {case.repeat}"]]


def closing(summary: Summary, seconds: float) -> list[str]:
    cases = summary.cases
    counts = [f"{cases[Verdict.PASS]} passed", f"{cases[Verdict.FAIL]} failed"]
    others = {"unknown": cases[Verdict.UNKNOWN], "skipped": cases[Verdict.SKIP], "not judged": len(summary.unjudged)}
    counts += [f"{count} {name}" for name, count in others.items() if count]
    lines = [f"{summary.engine}: {', '.join(counts)} in {seconds:.1f} s; {summary.skipped_checks} checks skipped"]
    lines += sorted({note for result in summary.results for note in result.notes})
    if any(result.isolated is False for result in summary.results):
        lines.append("Network isolation was not enforced: this system does not allow network namespaces.")
    if summary.interrupted:
        lines.append("Interrupted: the remaining cases did not run.")
    elif summary.results and cases[Verdict.SKIP] == len(summary.results):
        lines.append("Every check skipped, so nothing was judged.")
    return [inert(line) for line in lines]
