"""The words of a report, as lines that are safe to print."""

from collections.abc import Collection, Sequence
from pathlib import Path

from canary.errors import CannotJudge
from canary.findings.box import Box
from canary.findings.finding import Finding, Root, explain_command, new_roots
from canary.findings.place import Place, PlaceKind
from canary.findings.result import CheckResult, Defect, Result, Severity, Unjudged, Verdict, Violation
from canary.findings.search import Find
from canary.report.summary import Summary
from canary.report.untested import untested_promises
from canary.report.varied import what_was_varied
from canary.text.plain import count_of, duration, inert, shorten

NOT_ISOLATED = "Network isolation was not enforced: this system does not allow network namespaces."
WHAT_HAPPENS_AT: dict[PlaceKind, str] = {
    "prints": "where that is printed",
    "raises": "where it was raised",
    "runs-step": "where that is run",
    "starts-agent": "where the agent is started",
}
_RECAP_CASES_MIN = 3  # The findings of fewer cases are still on screen, and need no recap.
_RECAP_MESSAGE_CHARS = 110
_OUTPUT_LINE_CHARS = 2000
_SKIP_TOLD_S = 5.0


def headline(result: Result) -> str:
    skipped = sum(checked.verdict is Verdict.SKIP for checked in result.checks)
    if result.verdict is Verdict.SKIP:
        return inert(f"{result.label}: {result.skip_reason}")
    counts = f"{len(result.checks) - skipped} checks"
    if skipped:
        counts += f", {skipped} skipped"
    untested = f"; not tested, though it is there for that: {', '.join(result.untested)}" if result.untested else ""
    took = f"{result.seconds:.1f} s"
    if result.clock and result.clock.skipped_s >= _SKIP_TOLD_S:
        took += f" ({duration(result.clock.harness_s)} on the harness's clock)"
    return inert(f"{result.label}  {counts}, {took}{untested}")


def word_for(judged: Result | CheckResult) -> str:
    """Its verdict or, if it is red and fails no gate, why not."""
    if judged.fails_gate or not judged.verdict.red:
        return judged.verdict.value
    return "tolerated" if judged.is_new else "known"


def tag(of: Violation | Finding | Find) -> str:
    return f"[{of.severity or 'unknown'}: {of.code}]"


def one_line(checked: CheckResult, violation: Violation) -> str:
    return f"{checked.check}{_standing(violation)}: {violation.message} {tag(violation)}"


def explain(result: Result, told: Collection[Defect] = ()) -> list[str]:
    """A red case, under its scenario's title."""
    title = [inert(result.title)] if result.title else []
    return title + violations(result, told)


def violations(result: Result, told: Collection[Defect] = ()) -> list[str]:
    """Each with its promise and evidence, or in one line if it is in `told`. Then the bundle, and how to repeat it."""
    lines = []
    for checked, violation in result.to_tell:
        lines.append(one_line(checked, violation))
        if not violation.known and violation.defect not in told:
            lines += _details(result, checked, violation)
    if result.bundle:
        lines.append(f"bundle: {result.bundle}")
    else:
        lines += [f"note: {note}" for note in result.notes]  # They say why there is none.
    return [inert(line) for line in [*lines, f"repeat: {result.repeat}"]]


def _standing(violation: Violation) -> str:
    unknown = " is unknown" if violation.severity is None else ""
    if violation.known:
        return f"{unknown} (known)"
    return " (tolerated)" if violation.tolerated else unknown


def _details(result: Result, checked: CheckResult, violation: Violation) -> list[str]:
    lines = [f"promise: {checked.promise}"] if checked.promise else []
    lines += [*violation.evidence, *(f"also: {message}" for message in violation.also), *place_lines(violation.place)]
    lines += [f"fix: {action}" for action in violation.next_actions]
    lines += consequence_lines(result.told_with(violation))
    lines.append(f"explain: {explain_command(violation.code)}")
    return [f"  {line}" for line in lines]


def place_lines(place: Place | None) -> list[str]:
    return [f"{short_path(place)}, {WHAT_HAPPENS_AT[place.kind]}: {place.source}"] if place else []


def short_path(place: Place) -> str:
    """From the current folder where it lies in that, so that an editor or a terminal can open it."""
    path, here = Path(place.path), Path.cwd().resolve()
    return f"{path.relative_to(here) if path.is_relative_to(here) else path}:{place.location.line}"


def consequence_lines(followers: Sequence[Violation | Finding]) -> list[str]:
    return [f"for the same reason: {tags(followers)}"] if followers else []


def tags(of: Sequence[Violation | Finding]) -> str:
    return ", ".join(dict.fromkeys(map(tag, of)))


def and_more(count: int) -> str:
    """What follows the first of `count` things."""
    return f" and {count - 1} more" if count > 1 else ""


def pointer(roots: list[Root]) -> str:
    """Where to read more of these findings. The first stands for all."""
    return f"For why a finding matters, with a wrong and a right example: {roots[0].finding.explain}"


def recap(results: list[Result]) -> list[str]:
    """Each new finding once, the most severe first."""
    lines, roots = [], new_roots(results)
    for finding, followers in roots:
        where = f"{finding.cases[0].scenario}{and_more(len(finding.cases))}"
        name = finding.check if finding.fails_gate else f"{finding.check} (tolerated)"
        lines.append(f"  {tag(finding)} {name}: {shorten(finding.message, _RECAP_MESSAGE_CHARS)} ({where})")
        lines += [f"      {line}" for line in consequence_lines(followers)]
    return [f"{count_of(len(roots), 'distinct finding')}:", *lines] if roots else []


def never_tested(results: list[Result]) -> list[str]:
    skips = untested_promises([result for result in results if result.was_judged])
    return [f"never tested: {skip.check}: {shorten(skip.message, _RECAP_MESSAGE_CHARS)}" for skip in skips]


def tolerance(count: int, thing: str, fail_on: Severity | None) -> list[str]:
    """Why something that is red does not fail the run."""
    return [f"Tolerated: {count_of(count, thing)} below fail_on = {fail_on}, which fails no gate."] if count else []


def explain_unjudged(case: Unjudged, output_lines_max: int = CannotJudge.LINES_SHOWN) -> list[str]:
    return [*why_unjudged(case, output_lines_max), inert(f"repeat: {case.repeat}")]


def why_unjudged(case: Unjudged, output_lines_max: int = CannotJudge.LINES_SHOWN) -> list[str]:
    lines = [case.message]
    if output := case.output.rstrip():
        printed = output.split("\n")
        kept = printed[-output_lines_max:]
        lines.append("its output:" if kept == printed else "the end of its output:")
        lines += [f"  | {shorten(line, _OUTPUT_LINE_CHARS)}" for line in kept]
    return [inert(line) for line in lines]


def counts(summary: Summary) -> str:
    cases = summary.cases
    counts = [f"{cases[Verdict.PASS]} passed", f"{cases[Verdict.FAIL]} failed"]
    others = {"unknown": cases[Verdict.UNKNOWN], "skipped": cases[Verdict.SKIP], "not judged": len(summary.unjudged)}
    counts += [f"{count} {name}" for name, count in others.items() if count]
    if summary.known_cases:
        counts.append(f"{summary.known_cases} of them in the baseline")
    return ", ".join(counts)


def closing(summary: Summary, seconds: float) -> list[str]:
    lines = []
    if len(summary.results) >= _RECAP_CASES_MIN:
        lines += recap(summary.ordered) + never_tested(summary.ordered)
    lines += [f"mended: {known}" for known in summary.mended]
    return [inert(line) for line in [*lines, totals(summary, seconds), *remarks(summary)]]


def totals(summary: Summary, seconds: float) -> str:
    return f"{summary.harness}: {counts(summary)} in {seconds:.1f} s; {summary.skipped_checks} checks skipped"


def remarks(summary: Summary) -> list[str]:
    return notes(summary) + remarks_on_run(summary)


def notes(summary: Summary) -> list[str]:
    return sorted({note for result in summary.results for note in result.notes})


def enforcement(box: Box) -> str:
    """What kept the harness away from the rest of the machine, and what did not."""
    refused = "this system refuses it"
    why_not_files = refused if box.files_asked_for else "the sandbox was turned off"
    if not box.network:
        files = "Your files were read-only." if box.files else f"Your files could be changed: {why_not_files}."
        return f"{NOT_ISOLATED} Other processes could be seen. {files}"
    parts = {
        "no network": (box.network, refused),
        "no other processes": (box.processes, refused),
        "your files read-only": (box.files, why_not_files),
    }
    held = ", ".join(part for part, (holds, _) in parts.items() if holds)
    lacking = ", ".join(f"{part} ({why})" for part, (holds, why) in parts.items() if not holds)
    return f"Enforced: {held}. Not enforced: {lacking}." if lacking else f"Enforced: {held}."


def _savings(summary: Summary) -> list[str]:
    """How the run was made shorter, on one line."""
    said = []
    if (skipped_s := sum(result.clock.skipped_s for result in summary.results if result.clock)) >= _SKIP_TOLD_S:
        said.append(f"Times are the harness's own: its clock skipped {duration(skipped_s)} of waiting.")
    if summary.needless:
        said.append(f"{count_of(summary.needless, 'scenario')} ran only on a pipe; --io both adds the pty.")
    return [" ".join(said)] if said else []


def remarks_on_run(summary: Summary) -> list[str]:
    lines = what_was_varied(summary.tried) if summary.tried else []
    lines += tolerance(summary.tolerated_cases, "red case", summary.fail_on)
    if summary.enforced:
        lines.append(enforcement(summary.enforced))
    lines += _savings(summary)
    if summary.accepted and summary.fails_gate:
        lines.append("The baseline now holds these findings, but not the faults of the profile. Correct those.")
    elif summary.accepted:
        lines.append("The baseline now holds these findings.")
    elif summary.mended:
        lines.append("Run again with --update-baseline, so that what is mended stays mended.")
    if summary.interrupted:
        lines.append("Interrupted: the remaining cases did not run.")
    elif summary.cut_short:
        lines.append("Not every case ran.")
    elif summary.gave_up:
        lines.append("Any remaining cases were not tried.")
    elif summary.results and not summary.was_judged:
        lines.append("Every check skipped, so nothing was judged.")
    return lines
