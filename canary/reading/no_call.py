"""Says why a harness never called a stub for a task, by its own last words where they tell."""

import re

from canary.agents.personas import PERSONAS, one_of
from canary.history import History, Line
from canary.history.project import ProjectCopy
from canary.reading.questions import unanswered_question
from canary.text.plain import shorten

_LAST_LINES_READ = 15
_LOGIN = re.compile(r"log ?in\b|logged in|sign in|authenticat|credential|api[ _]?key|_token\b", re.IGNORECASE)
_MISSING_PROGRAM = re.compile(
    r"command not found|: not found|not installed|no module named|cannot find (?:module|package)"
    r"|not (?:found )?[io]n PATH|\bis required\b",
    re.IGNORECASE,
)
_MISSING_FILE = re.compile(
    r"no such file|not found|ENOENT|does not exist|missing|cannot open|can't open", re.IGNORECASE
)
_BAD_FLAG = re.compile(
    r"(?:unknown|unrecognized|invalid|illegal|no such|unexpected) (?:option|flag|argument|command)|^usage:",
    re.IGNORECASE,
)
# In the order in which they are tried: a missing file of credentials is a check of the login.
_REASONS = (
    (
        _LOGIN,
        "It checks for a login or a key, and a case has neither",
        "Give it a made-up one, under [env] or [files] in the profile or with `canary init --env NAME=VALUE`.",
    ),
    (_BAD_FLAG, "It refuses its arguments", "Correct the command."),
    (_MISSING_PROGRAM, "It lacks a program or a package", "Install that, or stand in for it with a [[tool]]."),
    (
        _MISSING_FILE,
        "It lacks a file",
        "A case has only the project's files, and those of `init --file` or `--from-home`.",
    ),
)


def why_no_call(history: History, lines: list[Line], project: ProjectCopy | None) -> str:
    ending = "was stopped by us" if history.seen.exit_code is None else f"exited with code {history.seen.exit_code}"
    what = "never called a stub for a task" if history.calls else "never called a stub"
    last = [line for line in lines if line.text.strip()][-_LAST_LINES_READ:]
    reason = _serves(history) or _left_out(last, project) or _refused_call(history) or _own_words(history, last)
    return f"the harness {what}, and {ending}. {reason or _without_a_clue(last)}"


def _serves(history: History) -> str | None:
    if history.profile.server:
        return history.seen.ending_detail and f"{history.seen.ending_detail}. Correct that under [server]."
    if history.seen.ports:
        return (
            f"It listens on port {history.seen.ports[0]} and waits, so it is a server. Say under [server] in the "
            "profile how to hand it a task, or give `canary init` that command as --submit."
        )
    return None


def _left_out(lines: list[Line], project: ProjectCopy | None) -> str | None:
    if project is None:
        return None
    for name, why in project.left_out.items():
        if line := next((line for line in lines if name in line.text), None):
            advice = "Give it a made-up one under [files] in the profile, or with `canary init --file NAME=TEXT`."
            return f"It needs {name}, which was left out since {why}: {_quoted(line)} {advice}"
    return None


def _refused_call(history: History) -> str | None:
    """A call for the version or for the login is answered, and is not why it stopped."""
    calls = [call for call in history.calls if call.purpose != "query"]
    if not calls:
        return None
    last = calls[-1]
    why = f"It ran `{shorten(' '.join([last.agent, *last.argv]))}`, but {last.problem}."
    return f"{why} Put each task's `prompt` into the profile's plan." if last.purpose == "unplaced" else why


def _own_words(history: History, lines: list[Line]) -> str | None:
    if question := unanswered_question(lines, is_waiting=history.seen.ending == "hung"):
        return f"It asks for input: {_quoted(question)} Give it the flag that skips the question, such as --yes."
    for words, reason, advice in _REASONS:
        if line := next((line for line in reversed(lines) if words.search(line.text)), None):
            return f"{reason}: {_quoted(line)} {advice}"
    return None


def _without_a_clue(lines: list[Line]) -> str:
    if lines:
        return f"Its last words were: {_quoted(lines[-1])}"
    return f"It printed nothing. It must run {one_of(f'`{name}`' for name in PERSONAS)} from PATH."


def _quoted(line: Line) -> str:
    return f'"{shorten(line.text.strip())}".'
