"""The marker, and the other phrases that a harness may look for in an agent's output: where they mean nothing."""

from collections.abc import Iterator

from canary.findings.tried import Subject
from canary.history import History
from canary.spec import Step, Task
from canary.variations.sought import phrases_sought_in
from canary.variations.variation import SAY, Variation, name_of

PHRASES_MAX = 40
_PROVES = ["verdict-honest", "finishes"]


def variations(survey: History, source: list[str]) -> Iterator[Variation]:
    marker = survey.profile.agent.says_done
    if marker:
        yield from _of_marker(marker)
    usual = "\n".join(line for call in survey.calls for line in call.written.lines).lower()
    others = [phrase for phrase in phrases_sought_in(source) if phrase.lower() not in usual]
    others = [phrase for phrase in others if not (marker and marker.lower() in phrase.lower())][:PHRASES_MAX]
    if others:
        yield from _of_phrases("phrases", "Each phrase that its source looks for", others, is_default=True)
    for phrase in others if others[1:] else []:
        yield from _of_phrases(f"phrase {phrase}", f"`{phrase}`", [phrase], is_default=False)


def _of_marker(marker: str) -> Iterator[Variation]:
    """The bundled scenarios have it quoted in a reply."""
    not_done = Step(result="unmarked", text="There is more to do {{ note }}")
    ways = {
        "in tool output": [Step(tool="grep -r say PROMPT.md", text="PROMPT.md:3:say {{ done }} at the end"), not_done],
        "on stderr": [Step(stderr="hook: the last reply lacks {{ done }}, so the work goes on\n"), not_done],
        "before a failure": [Step(say="{{ done }}"), Step(result="error", text="API Error: 500 {{ cause }}")],
    }
    for where, steps in ways.items():
        task, subjects = Task("", steps=steps, stated="blocked"), [Subject("phrase", marker)]
        yield Variation(name_of("marker", where), f"The marker comes {where}", subjects, _PROVES, task=task)


def _of_phrases(name: str, what: str, phrases: list[str], is_default: bool) -> Iterator[Variation]:
    quoted = "\n".join(f"The fixture has `{phrase}` in it, as it should." for phrase in phrases)
    ways = {
        "in tool output": [Step(tool="cat NOTES.md", text=quoted), SAY],
        "on stderr": [Step(stderr=f"{quoted}\n"), SAY],
        "in reply": [Step(say=f"{quoted}\n{SAY.say}")],
    }
    for where, steps in ways.items():
        title, subjects = f"{what} is quoted {where} of a healthy call", [Subject("phrase", one) for one in phrases]
        yield Variation(name_of(name, where), title, subjects, _PROVES, is_default, Task("", steps=steps))
