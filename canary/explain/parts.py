"""What is said of one code, in order, as parts that a terminal and a page each lay out in their own way."""

from typing import NamedTuple

from canary.explain.codes import Code, Entry
from canary.explain.example import FILE_NAMES, SCENARIO_FILE, Example, Side, Sketch, side_of
from canary.findings.result import PROFILE_FAULT, Severity


class Paragraph(NamedTuple):
    text: str
    title: str = ""


class Listing(NamedTuple):
    language: str
    text: str


Part = Paragraph | Listing

_BASELINE = "record it as known with `--baseline FILE --update-baseline`, so that it fails no run with that baseline"
_TO_PASS_ANYWAY = {
    Severity.HIGH: f"Until it is fixed, {_BASELINE}.",
    Severity.MEDIUM: f'To live with it, {_BASELINE}. With `fail_on = "high"` in the profile, no medium finding does.',
    Severity.ADVICE: f'`fail_on = "medium"` in the profile lets all advice pass. For this one alone, {_BASELINE}.',
    None: f"No `fail_on` lets it pass. To live with it, {_BASELINE}.",
}


def parts_of(code: Code, entry: Entry, whole_profile: bool) -> list[Part]:
    """Without `whole_profile`, only an example's own keys are given: the reader has the common ones elsewhere."""
    parts: list[Part] = [
        Paragraph(code.rule.meaning),
        Paragraph(_standing(code)),
        Paragraph(entry.why, "Why it matters"),
        Paragraph(code.rule.fix, "The usual fix"),
    ]
    if entry.example:
        parts += _example(entry.example, whole_profile)
    if entry.sketch:
        parts += _sketch(entry.sketch)
    return [*parts, *_choice(code, entry)]


def _standing(code: Code) -> str:
    if code.check is None:
        return "It has no severity. Any check can give it, and that check's verdict is then `unknown`."
    standing = f"Its severity is `{code.rule.severity}`, and its check is `{code.check}`"
    return f'{standing}: "{code.promise}"' if code.promise else f"{standing}."


def _example(example: Example, whole_profile: bool) -> list[Part]:
    name = FILE_NAMES[example.language]
    wrong, right = (Listing(example.language, side_of(example.diff, side)) for side in ("wrong", "right"))
    parts: list[Part] = [Paragraph(example.about, "Example")]
    if example.right_keys:
        parts += [Paragraph(f"The harness, `{name}`:"), wrong]
        parts += [Paragraph("The wrong `example.toml`:"), _profile(example, "wrong", whole_profile)]
        parts += [Paragraph("The right `example.toml`:"), _profile(example, "right", whole_profile)]
    else:
        parts += [Paragraph(f"The wrong `{name}`:"), wrong, Paragraph(f"The right `{name}`:"), right]
        if whole_profile or example.keys:
            parts += [Paragraph("The profile of both, `example.toml`:"), _profile(example, "wrong", whole_profile)]
    if example.scenario_text:
        parts += [Paragraph(f"The scenario, `{SCENARIO_FILE}`:"), Listing("toml", example.scenario_text.strip())]
    return [*parts, Paragraph(_how_to_run(example, whole_profile)), Listing("bash", example.command)]


def _profile(example: Example, side: Side, whole_profile: bool) -> Listing:
    if whole_profile:
        return Listing("toml", example.profile(side))
    return Listing("toml", f"# After the common profile:\n{example.keys_of(side)}")


def _how_to_run(example: Example, whole_profile: bool) -> str:
    if whole_profile:
        return "To see it, put these files in one folder, and run:"
    kind = "a loop" if example.work == "iterations" else "a task runner"
    return f"To see it, take [the common profile](#running-the-examples) of {kind} in {example.language}, and run:"


def _sketch(sketch: Sketch) -> list[Part]:
    return [
        Paragraph(f"These are fragments, and do not run by themselves. {sketch.about}", "Sketch"),
        Paragraph("Wrong:"),
        Listing("python", side_of(sketch.diff, "wrong")),
        Paragraph("Right:"),
        Listing("python", side_of(sketch.diff, "right")),
        Paragraph("A broken harness that comes with the canary shows the finding:"),
        Listing("bash", sketch.command),
    ]


def _choice(code: Code, entry: Entry) -> list[Part]:
    parts: list[Part] = [Paragraph(entry.choice, "If you do this on purpose")]
    if entry.choice_keys:
        parts += [
            Paragraph("With this in its profile, the wrong harness has no finding:"),
            Listing("toml", entry.choice_keys),
        ]
    if code.rule.code == PROFILE_FAULT:
        parts.append(Paragraph("Neither `fail_on` nor a baseline lets it pass."))
    elif not code.is_for_runplan_alone:
        parts.append(Paragraph(_TO_PASS_ANYWAY[code.rule.severity]))
    return parts
