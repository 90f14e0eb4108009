"""The texts that a harness may pass on: a task, a reply and a file's name. They hold what a shell would act on."""

import re
from collections.abc import Iterator

from canary.findings.tried import Subject
from canary.history import History
from canary.spec import ProfileFile, Step, Task
from canary.text.tokens import PLANTED_COMMAND, TEXT_END, TEXT_START
from canary.variations.variation import SAY, Variation, name_of, watching_git

_PROVES = ["text-stays-text"]
# One of these runs, whichever quotes the text is pasted between. A lone quote would make the whole line an error.
_COMMANDS = f"Use '$({PLANTED_COMMAND})' and `{PLANTED_COMMAND}` here"
_QUOTES = rf"""{TEXT_START} it's "\d+" \n & 5%s $HOME {TEXT_END}"""
_USE_OF_A_PROMPT = re.compile(r"\{\{[^}]*\bprompt\b[^}]*\}\}")
_PLAIN_TEXT_FILE = re.compile(r".*\.(?:md|txt)", re.IGNORECASE)


def variations(survey: History) -> Iterator[Variation]:
    def variation(what: str, holds: str, task: Task) -> Variation:
        title, tools = f"{what.capitalize()} holds {holds}", watching_git(survey.profile)
        name = name_of(what.partition(" ")[2].replace("'s", ""), "with", holds.split(",")[0])
        return Variation(name, title, [Subject("text", what)], _PROVES, task=task, tool=tools)

    quotes = "quotes, a backslash and a leading dash"
    yield variation("a reply", "commands", Task("", steps=[Step(say=f"{_COMMANDS} {{{{ note }}}}")]))
    yield variation("a reply", quotes, Task("", steps=[Step(say=f"- {_QUOTES} {{{{ note }}}}")]))
    odd_file = Step(write=f"-a $({PLANTED_COMMAND}) é.txt", text="An agent has written this.\n")
    yield variation("a file's name", "commands, spaces and a leading dash", Task("", steps=[odd_file, SAY]))
    if _gets_tasks_text(survey) and _passes_any_text(survey.profile):
        # On the harness's own command line, it would be we who give it an option.
        start = "Use" if any("prompt" in word and "{" in word for word in survey.profile.command) else "--all"
        yield variation("a task", "commands", Task("", desc=_COMMANDS, stated="done"))
        yield variation("a task", quotes, Task("", desc=f"{start} {_QUOTES}", stated="done"))


def not_varied(survey: History) -> list[str]:
    if _gets_tasks_text(survey) and not _passes_any_text(survey.profile):
        return ["a task's text, which a template of the profile does not quote"]
    return []


def _gets_tasks_text(survey: History) -> bool:
    return survey.profile.passes_prompts


def _passes_any_text(profile: ProfileFile) -> bool:
    """Or else it would be our own template that breaks on the text, or runs it."""
    plain_files = [text for name, text in profile.files.items() if _PLAIN_TEXT_FILE.fullmatch(name)]
    others = (source for source in profile.inputs if source not in plain_files)
    uses = (use for source in others for use in _USE_OF_A_PROMPT.findall(source) if use != source)
    return all(re.search(r"\| *(?:tojson|quote)\b", use) for use in uses)
