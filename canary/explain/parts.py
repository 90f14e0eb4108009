"""What both a terminal and a page say of one code, as parts that each lays out in its own way."""

from typing import NamedTuple

from canary.explain.codes import Code
from canary.findings.result import PROFILE_FAULT
from canary.spec.broken import broken_harnesses


class Paragraph(NamedTuple):
    text: str
    title: str = ""


class CodeBlock(NamedTuple):
    language: str
    text: str


Part = Paragraph | CodeBlock


def description(code: Code) -> list[Part]:
    paragraphs = [
        Paragraph(f"{code.rule.meaning} {_standing(code)}"),
        Paragraph(code.entry.why, "Why it matters"),
        Paragraph(code.entry.counts, "What counts"),
        Paragraph(code.rule.fix, "The usual fix"),
    ]
    return [paragraph for paragraph in paragraphs if paragraph.text]


def _standing(code: Code) -> str:
    if code.check is None:
        return "It has no severity. Any check can give it, and that check's verdict is then `unknown`."
    standing = f"Its severity is `{code.rule.severity}`, and its check is `{code.check}`"
    return f'{standing}: "{code.promise}"' if code.promise else f"{standing}."


def broken_harness(code: Code) -> list[Part]:
    """For a code with no example or sketch: the first bundled harness that is there to show it."""
    harness = next((one for one in broken_harnesses().values() if one.code == code.rule.code), None)
    if harness is None:
        return []
    about = f"A broken harness that comes with the canary shows the finding. {harness.about}"
    return [Paragraph(about, "Example"), command_to_run(harness.scenario, harness.name)]


def command_to_run(scenario: str, harness: str) -> CodeBlock:
    return CodeBlock("bash", f"canary run {scenario} --engine {harness} --io pipe")


def choice(code: Code) -> list[Part]:
    parts: list[Part] = []
    if code.entry.choice:
        parts.append(Paragraph(code.entry.choice, "If you do this on purpose"))
    if code.entry.choice_keys:
        parts.append(Paragraph("With this in its profile, the wrong harness has no finding:"))
        parts.append(CodeBlock("toml", code.entry.choice_keys))
    if code.rule.code == PROFILE_FAULT:
        parts.append(Paragraph("Neither `fail_on` nor a baseline lets it pass."))
    return parts
