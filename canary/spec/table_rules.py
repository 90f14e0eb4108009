"""Refuses a wrong entry of `[[assert]]`, `[[act]]`, `[[role]]` or `[[tool]]`."""

import re
from collections.abc import Iterator, Sequence

from canary.errors import nearest
from canary.spec.assertion import OF_A_CALL, SUBJECTS, WHOSE, Assertion
from canary.spec.document import Document, Keys
from canary.spec.scenario import SENTINEL, Act, Role, ScenarioFile, Tool, Trigger
from canary.spec.step_rules import PLACEHOLDER, check_steps, mistake_in_acts

_PROGRAM_NAME = re.compile(r"\w[\w.+-]*")
_AGENTS = ("claude", "codex", "gemini", "opencode")
_TOKENS_OF_ASSERTIONS = ("cause", "note")


def regexes_of(roles: list[Role], tools: list[Tool]) -> Iterator[tuple[Keys, str]]:
    for index, role in enumerate(roles):
        yield from ((("role", index, key), regex) for key, regex in role.regexes.items())
    yield from ((("tool", index, "argv"), tool.argv) for index, tool in enumerate(tools) if tool.argv)


def check_roles(document: Document, roles: list[Role], needs_regex: bool) -> None:
    """A scenario may name a role that the profile tells apart."""
    told_apart = {role.name for role in roles if role.regexes}
    for keys, regex in regexes_of(roles, []):
        document.check_regex(keys, regex)
    for index, role in enumerate(roles):
        if needs_regex and role.name not in told_apart:
            raise document.error(("role", index), "nothing tells its calls apart. Add `prompt`, `argv` or `env`.")
        check_steps(document, ("role", index, "steps"), role.steps or [])
        if any(step.hold or step.resets_in for step in role.steps or ()):
            problem = "only a task can `hold`, or meet a limit with `resets_in`. Move that step to a task."
            raise document.error(("role", index, "steps"), problem)


def check_program_name(document: Document, keys: Keys, name: str) -> None:
    if not _PROGRAM_NAME.fullmatch(name):
        raise document.error(keys, f"{name!r} is no name on PATH. Give one such as `gh`.")


def check_tools(document: Document, tools: list[Tool]) -> None:
    for keys, regex in regexes_of([], tools):
        document.check_regex(keys, regex)
    for index, tool in enumerate(tools):
        check_program_name(document, ("tool", index, "name"), tool.name)
        if tool.name in _AGENTS:
            raise document.error(("tool", index, "name"), f"{tool.name} is an agent. Use [[role]] for its calls.")
        if tool.real and (tool.stdout or tool.stderr or tool.exit):
            raise document.error(
                ("tool", index, "real"), "the real program gives its own answer. Remove one of the two."
            )
        if tool.file is not None:
            document.check_path(("tool", index, "file"), tool.file)
        if tool.real and any(other.file is not None for other in tools if other.name == tool.name):
            problem = "a tool with a `file` takes that file's place, so there is no real one. Remove one of the two."
            raise document.error(("tool", index, "real"), problem)


def refuse_acts_of_a_profile(document: Document, roles: list[Role], tools: list[Tool]) -> None:
    if keys := [*_thens_in("role", roles), *_thens_in("tool", tools)]:
        raise document.error(keys[0], "only a scenario acts on the harness. Move it to one.")


def _thens_in(table: str, entries: Sequence[Role | Tool | Trigger]) -> dict[Keys, list[Act]]:
    return {(table, index, "then"): entry.then for index, entry in enumerate(entries) if entry.then}


def _check_earlier_act(document: Document, file: ScenarioFile) -> None:
    for index, act in enumerate(file.earlier_act):
        if act.keys or act.screen is not None or not (act.after_call and act.then):
            raise document.error(("earlier_act", index), "it takes `after_call` and `then`, and may take `idle_s`.")
    if file.earlier_act and file.earlier_run.triggers[1:]:
        raise document.error(("earlier_act",), "the runner acts once on the earlier run. Keep one `then`.")


def check_acts(document: Document, file: ScenarioFile) -> None:
    for index, act in enumerate(file.act):
        if act.after_call is None and act.screen is None:
            raise document.error(("act", index), "it does not say when. Add `after_call` or `screen`.")
        if not (act.keys or act.then):
            raise document.error(("act", index), "it does nothing. Add `keys` or `then`.")
        if act.idle_s and act.screen is not None:
            raise document.error(("act", index, "idle_s"), "with `screen` it acts at once. Remove one of the two.")
        if act.screen is not None:
            document.check_regex(("act", index, "screen"), act.screen)
    _check_earlier_act(document, file)
    thens = _thens_in("role", file.role) | _thens_in("tool", file.tool) | _thens_in("act", file.act)
    for keys, then in (thens | _thens_in("earlier_act", file.earlier_act)).items():
        if mistake := mistake_in_acts(then):
            raise document.error(keys, mistake)
    with_then = list(thens)
    if with_then and (with_then[1:] or any(step.then for step in file.all_steps)):
        raise document.error(with_then[-1], "the runner acts once in a case. Keep one `then`.")


def check_assertions(document: Document, file: ScenarioFile) -> None:
    ids = [*(task.id for task in file.task), *([SENTINEL] if file.sentinel else [])]
    for index, assertion in enumerate(file.assertions):
        here: Keys = ("assert", index)
        if (
            mistake := _mistake_in(assertion)
            or _mistake_in_its_wait(assertion)
            or _mistake_in_its_time(assertion, file)
        ):
            raise document.error(here, mistake)
        if assertion.task is not None and assertion.task not in ids:
            raise document.error(
                (*here, "task"), f"there is no task {assertion.task!r}. {nearest(assertion.task, ids)}"
            )
        if assertion.file is not None:
            document.check_path((*here, "file"), assertion.file.removeprefix("~/"))
        for key, regex in assertion.regexes.items():
            document.check_regex((*here, key), regex)
        for name in PLACEHOLDER.findall(" ".join([*assertion.regexes.values(), assertion.command or ""])):
            if name.lower() not in _TOKENS_OF_ASSERTIONS:
                raise document.error(here, f"it can have no token {name!r}. {nearest(name, _TOKENS_OF_ASSERTIONS)}")


def _mistake_in(assertion: Assertion) -> str | None:
    subjects = assertion.subjects
    if len(subjects) != 1:
        return f"it has {' and '.join(subjects) or 'no subject'}. Give each [[assert]] one of: {', '.join(SUBJECTS)}."
    subject, whose = subjects[0], [key for key in WHOSE if getattr(assertion, key) is not None]
    if getattr(assertion, subject) == "" or "\0" in (assertion.command or ""):
        return f"`{subject}` is empty, or holds a NUL character. Correct it."
    if any("\b" in regex for regex in assertion.regexes.values()):
        return "in double quotes, TOML reads \\b as a backspace. Put the regex in single quotes."
    if assertion.matches is not None and subject != "file":
        return "`matches` goes only with `file`. Remove it."
    if assertion.call is not None and subject not in (*OF_A_CALL, "waited_s"):
        return f"`call` goes only with {', '.join(OF_A_CALL)} and waited_s. Remove it."
    if len(whose) > 1:
        return f"it has {' and '.join(whose)}. Keep one."
    if whose and not _can_be_about(assertion, whose[0]):
        return f"`{whose[0]}` has no effect on this `{subject}`. Remove it."
    return None


def _mistake_in_its_wait(assertion: Assertion) -> str | None:
    if (span := assertion.waited_s) is None:
        return None
    if assertion.call is None:
        return "`waited_s` does not say before which call. Add `call`, such as `call = 2`."
    if assertion.call == 1 and not any(getattr(assertion, key) for key in WHOSE):
        return "`waited_s` counts from the end of the call before, and the first has none. Name a later `call`."
    if span.min is None and span.max is None:
        return "`waited_s` is empty. Give it `min`, `max` or both."
    if span.max is not None and (span.min or 0) > span.max:
        return "the `min` of `waited_s` is over its `max`. Correct one."
    return None


def _can_be_about(assertion: Assertion, whose: str) -> bool:
    """It picks the calls that are meant, or the task or role whose tokens are planted."""
    if assertion.subjects[0] in ("calls", "argv", "env", "waited_s"):
        return True
    has_token = PLACEHOLDER.search(" ".join([*assertion.regexes.values(), assertion.command or ""]))
    return whose != "tool" and bool(assertion.prompt or has_token)


def _mistake_in_its_time(assertion: Assertion, file: ScenarioFile) -> str | None:
    if assertion.at == "hold" and assertion.exit is not None:
        return "during a hold there is no exit code. Remove `at`."
    if assertion.at == "hold" and file.asserted_hold is None:
        return "the scenario has no hold. Add the step `{ hold = true }`, or remove `sentinel = false`."
    return None
