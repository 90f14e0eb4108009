"""What `canary explain` prints: one code, the codes of one check, or all of them."""

import difflib
import re
import textwrap

from canary.errors import InputError
from canary.explain.codes import Code, all_codes
from canary.explain.example import FILE_NAMES, SCENARIO_FILE, Example, Sketch, side_of
from canary.explain.parts import CodeBlock, Paragraph, Part, broken_harness, choice, command_to_run, description
from canary.findings.result import PROFILE_FAULT, Severity
from canary.text.glossary import terms_used
from canary.text.plain import shorten

_WIDTH = 80
_INDENT = "    "
_HOW_TO_GO_ON = "`canary explain CODE` says why one matters, and shows a wrong and a right harness."
# As a report prints it, alone or in a whole line: `[high: harness-hung]`.
_TAG = re.compile(r"\b(?:high|medium|advice|unknown): *([a-z0-9-]+)")
_BASELINE = "record it as known with `--baseline FILE --update-baseline`, so that it fails no run with that baseline"
_TO_PASS_ANYWAY = {
    Severity.HIGH: f"Until it is fixed, {_BASELINE}.",
    Severity.MEDIUM: f'To live with it, {_BASELINE}. With `fail_on = "high"` in the profile, no medium finding does.',
    Severity.ADVICE: f'`fail_on = "medium"` in the profile lets all advice pass. For this one alone, {_BASELINE}.',
    None: f"No `fail_on` lets it pass. To live with it, {_BASELINE}.",
}


def explanation(asked: str) -> list[str]:
    codes, name = all_codes(), _name_in(asked)
    if not name:
        return [*_table(list(codes.values())), "", _HOW_TO_GO_ON]
    if name in codes:
        return _one_code(codes[name])
    if of_check := [code for code in codes.values() if code.check == name]:
        heading = _wrapped(f"{name} is a check. {of_check[0].promise or ''}")
        return [*heading, "", *_table(of_check), "", _HOW_TO_GO_ON]
    raise InputError(f"there is no code or check {shorten(name)!r}. {_advice(name, codes)}")


def _name_in(asked: str) -> str:
    tag = _TAG.search(asked.lower())
    return tag[1] if tag else asked.lower().strip(" []`")


def _advice(name: str, codes: dict[str, Code]) -> str:
    checks = {code.check for code in codes.values() if code.check}
    if near := difflib.get_close_matches(shorten(name), [*codes, *sorted(checks)], n=1):
        return f"Change it to {near[0]!r}."
    return "`canary explain` lists them all."


def _table(codes: list[Code]) -> list[str]:
    """One line for each, so that it can be searched with grep."""
    width = max(len(code.rule.code) for code in codes)
    return [f"{code.rule.code:{width}}  {code.rule.severity or 'unknown':7}  {code.rule.meaning}" for code in codes]


def _one_code(code: Code) -> list[str]:
    parts = [*description(code), *_illustration(code), *choice(code)]
    if code.rule.code != PROFILE_FAULT and not code.is_for_runplan_alone:
        parts.append(Paragraph(_TO_PASS_ANYWAY[code.rule.severity]))
    lines = [code.rule.code]
    for part in parts:
        lines += ["", *_lines_of(part)]
    if terms := terms_used("explain", (part.text for part in parts if isinstance(part, Paragraph))):
        lines += ["", "WORDS USED HERE"]
        lines += [line for term in terms for line in _wrapped(f"- {term.name}: {term.text}", "  ")]
    return lines


def _illustration(code: Code) -> list[Part]:
    if code.entry.example:
        return _example(code.entry.example)
    if code.entry.sketch:
        return [*_sketch(code.entry.sketch), *broken_harness(code)]
    return broken_harness(code)


def _example(example: Example) -> list[Part]:
    name = FILE_NAMES[example.language]
    wrong, right = (CodeBlock(example.language, side_of(example.diff, side)) for side in ("wrong", "right"))
    parts: list[Part] = [Paragraph(example.about, "Example")]
    if example.right_keys:
        parts += [Paragraph(f"The harness, `{name}`:"), wrong]
        parts += [Paragraph("The wrong `example.toml`:"), CodeBlock("toml", example.profile("wrong"))]
        parts += [Paragraph("The right `example.toml`:"), CodeBlock("toml", example.profile("right"))]
    else:
        parts += [Paragraph(f"The wrong `{name}`:"), wrong, Paragraph(f"The right `{name}`:"), right]
        parts += [Paragraph("The profile of both, `example.toml`:"), CodeBlock("toml", example.profile("wrong"))]
    if example.scenario_text:
        parts += [Paragraph(f"The scenario, `{SCENARIO_FILE}`:"), CodeBlock("toml", example.scenario_text.strip())]
    parts.append(Paragraph("To see it, put these files in one folder, and run:"))
    return [*parts, command_to_run(example.scenario, "example.toml")]


def _sketch(sketch: Sketch) -> list[Part]:
    return [
        Paragraph(f"These are fragments, and do not run by themselves. {sketch.about}", "Sketch"),
        Paragraph("Wrong:"),
        CodeBlock("python", side_of(sketch.diff, "wrong")),
        Paragraph("Right:"),
        CodeBlock("python", side_of(sketch.diff, "right")),
    ]


def _lines_of(part: Part) -> list[str]:
    """A listing is never wrapped, since it is there to be copied."""
    if isinstance(part, CodeBlock):
        return textwrap.indent(part.text, _INDENT).split("\n")
    return [part.title.upper(), *_wrapped(part.text)] if part.title else _wrapped(part.text)


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
