"""Finds and loads a profile, and refuses a wrong one before anything runs."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from canary.bundled import PROFILES
from canary.errors import InputError, nearest
from canary.spec import templates
from canary.spec.broken import POCKET, Broken, broken_harnesses
from canary.spec.case import DEFAULT_AGENT
from canary.spec.document import Document, Keys, leaves_workspace
from canary.spec.profile import Agent, Profile, ProfileFile, UsageFields
from canary.spec.scenario import McpServer, ScenarioFile
from canary.spec.server import Server, mistake_in
from canary.spec.table_rules import check_program_name, check_roles, check_tools, refuse_acts_of_a_profile, regexes_of
from canary.spec.version import VERSION
from canary.text import user_regex

REFERENCE = "reference"
BLOCK_GROUPS = ("taskId", "failureClass", "cause", "logPath", "logTail")

# A broken harness waits out the grace of each hold. A pocket harness has said all that it will before a hold begins.
_FAULT_GRACE_S = 2.0
_ANY_SCENARIO = ScenarioFile(VERSION, seconds=1, idle_seconds=1, checks=["true"], mcp={"docs": McpServer()})
_LOOPBACK_URL = re.compile(r"http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?([/?]|$)")


def bundled_profiles() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PROFILES.glob("*.toml"))} | pocket_profiles()


def pocket_profiles() -> dict[str, Path]:
    """Those of the sound pocket harnesses."""
    return dict(sorted((path.stem, path) for path in (POCKET / "profiles").glob("*.toml")))


def load_profile(given_as: str) -> Profile:
    """The profile in a file, a bundled one, or a sound harness's with a broken one in its place."""
    profiles, path = bundled_profiles(), Path(given_as)
    if path.is_file():
        return _patched(given_as, path.absolute()) if path.suffix == ".py" else _load(given_as, path)
    if given_as in profiles:
        return replace(_load(given_as, profiles[given_as]), is_bundled=True, is_runplan=given_as == REFERENCE)
    if given_as in (broken := broken_harnesses()):
        return replace(_broken_profile(broken[given_as]), is_bundled=True)
    if path.name == "canary.toml":
        raise InputError(f"{given_as}: no such profile file. Write one with: canary init -- YOUR-COMMAND")
    raise InputError(f"{given_as}: no such profile file or bundled harness. {nearest(given_as, {*profiles, *broken})}")


def load_profile_to_run(given_as: str, no_sandbox: bool) -> Profile:
    """With the user's flag, which can only turn the sandbox off."""
    profile = load_profile(given_as)
    return profile.with_sandbox(False) if no_sandbox else profile


def bare_profile(work: Literal["tasks", "iterations"], says_done: str | None) -> ProfileFile:
    """For the stubs alone, where the caller starts the harness."""
    return ProfileFile(VERSION, "stubs", ["none"], work, agent=Agent(says_done=says_done))


def on_this_machine(profile: Profile) -> Profile:
    """A profile that was loaded on another. Those that ship with the canary hold the paths of that install."""
    if not (profile.is_bundled or profile.patch):
        return profile
    return load_profile(profile.given_as).with_sandbox(profile.file.sandbox)


def precompile(file: ProfileFile) -> None:
    """Fill the caches of templates and of patterns. What is wrong with one is reported where it is used."""
    places = [file.api.url, file.api.usage_url] if file.api else []
    places += [file.transcript.url, *file.transcript.files] if file.transcript else []
    for source in filter(None, [*file.inputs, *places]):
        templates.precompile(source)
    for _, pattern in patterns_of(file):
        with contextlib.suppress(Exception):
            user_regex.compiled(pattern, multiline=True)


def _broken_profile(harness: Broken) -> Profile:
    profile = _with_fault(harness) if harness.family == "pocket" else _patched(harness.name, harness.path)
    max_gap_s = harness.max_gap_s or profile.file.max_gap_s
    agent = replace(profile.file.agent, min_seconds=0)  # None of them minds a fast agent, so no run need find that out.
    return replace(profile, file=replace(profile.file, name=harness.name, max_gap_s=max_gap_s, agent=agent))


def _with_fault(harness: Broken) -> Profile:
    """A sound pocket harness's, with the fault as the first of the parts that `run_pocket.py` is given."""

    def add_part(command: list[str]) -> list[str]:
        at = 1 + next(index for index, word in enumerate(command) if word.endswith("run_pocket.py"))
        return [*command[:at], f"faults.{harness.path.stem}.{harness.class_name}+{command[at]}", *command[at + 1 :]]

    sound = _load(harness.name, pocket_profiles()[harness.sound])
    file = replace(_with_commands(sound.file, add_part), grace_s=_FAULT_GRACE_S)
    return replace(sound, file=file)


def _with_commands(file: ProfileFile, change: Callable[[list[str]], list[str]]) -> ProfileFile:
    status = file.status and replace(file.status, command=change(file.status.command))
    return replace(file, command=change(file.command), restart=file.restart and change(file.restart), status=status)


def _patched(given_as: str, script: Path) -> Profile:
    """The reference, but wherever it runs a module, it runs the script instead."""

    def swap(command: list[str]) -> list[str]:
        at = command.index("-m")
        return [*command[:at], str(script), *command[at + 2 :]]

    reference = _load(given_as, bundled_profiles()[REFERENCE])
    file = replace(_with_commands(reference.file, swap), name=script.stem.replace("_", "-"))
    return replace(reference, file=file, is_runplan=True, patch=str(script))


def _load(given_as: str, path: Path) -> Profile:
    document = Document(path)
    file = document.load(ProfileFile)
    _check_templates(document, file)
    for keys, pattern in patterns_of(file):
        document.check_regex(keys, pattern)
    if file.terminal.block is not None:
        _check_block_groups(document, file.terminal.block)
    if file.transcript and not (file.transcript.files or file.transcript.url):
        raise document.error(("transcript",), "it does not say where. Add `files` or `url`.")
    if file.journal and file.journal.format == "text" and file.journal.lines:
        raise document.error(("journal", "lines"), 'mappings need records. Set `format = "jsonl"`, or remove them.')
    if file.terminal.usage is not None:
        names = UsageFields.__struct_fields__
        if not (groups := re.compile(file.terminal.usage).groupindex) or groups.keys() - names:
            raise document.error(("terminal", "usage"), f"its groups must be among: {', '.join(names)}. Name them so.")
    document.check_env(file.env)
    _check_policy(document, file)
    _check_what_is_copied(document, file)
    check_roles(document, file.role, needs_regex=True)
    check_tools(document, file.tool)
    refuse_acts_of_a_profile(document, file.role, file.tool)
    for name in file.agent.acp:
        check_program_name(document, ("agent", "acp"), name)
    return Profile(given_as, str(path.absolute()), file)


def _check_what_is_copied(document: Document, file: ProfileFile) -> None:
    for name in file.from_home:
        if leaves_workspace(name):
            raise document.error(("from_home",), f"{name!r} is not inside the home folder. Give it as in `.my-loop`.")
    if file.project is not None and "\0" in file.project:
        raise document.error(("project",), "it holds a NUL character. Remove it.")
    if file.edit and file.project is None:
        raise document.error(("edit",), "it changes a file of the project, and there is none. Set `project`.")


def _check_policy(document: Document, file: ProfileFile) -> None:
    """A stated choice is checked, so one that could never be is refused."""
    policy, is_loop = file.policy, file.work == "iterations"
    if is_loop and policy.retries is not None:
        raise document.error(("policy", "retries"), "in a loop, a retry is just the next call. Remove the key.")
    if is_loop and policy.calls_per_task > 1:
        raise document.error(("policy", "calls_per_task"), "a loop has no tasks of its own. Remove the key.")
    if policy.markers_needed > 1 and not (is_loop and file.agent.says_done):
        raise document.error(("policy", "markers_needed"), "it is for a loop with `agent.says_done`. Remove the key.")


def _check_block_groups(document: Document, pattern: str) -> None:
    groups = re.compile(pattern).groupindex
    if unknown := [name for name in groups if name not in BLOCK_GROUPS]:
        problem = f"unknown group {unknown[0]!r}. {nearest(unknown[0], BLOCK_GROUPS)}"
        raise document.error(("terminal", "block"), problem)
    if missing := [name for name in ("taskId", "logPath", "logTail") if name not in groups]:
        raise document.error(("terminal", "block"), f"the pattern needs a group (?P<{missing[0]}>...). Add it.")


def patterns_of(file: ProfileFile) -> Iterator[tuple[Keys, str]]:
    yield from ((("agent", "side_calls"), pattern) for pattern in file.agent.side_calls)
    yield from ((("terminal", key), getattr(file.terminal, key) or "") for key in file.terminal.__struct_fields__)
    yield from regexes_of(file.role, file.tool)
    if file.agent.ticks:
        yield ("agent", "ticks", "open"), file.agent.ticks.open
    yield from ((("edit", index, "find"), edit.find) for index, edit in enumerate(file.edit))
    yield from ((("answer", index, "screen"), answer.screen) for index, answer in enumerate(file.answer))
    if file.server:
        yield from ((keys, request.screen or request.matches or "") for keys, request in file.server.requests())
    if file.status:
        yield ("status", "failed"), file.status.failed
    if file.journal:
        yield from ((("journal", "ignore"), pattern) for pattern in file.journal.ignore)
        for index, mapping in enumerate(file.journal.lines):
            yield ("journal", "lines", index, "pattern"), mapping.pattern


def _check_templates(document: Document, file: ProfileFile) -> None:
    """Render everything once with made-up tasks, so that a mistake shows now and not in the middle of a run."""
    tasks = [templates.task_variables(name, "prompt", [], 1, ["file"], ["true"]) for name in ("a", "b")]
    names = templates.variables(
        tasks, Path("/workspace"), Path("/home"), 1, str(document.path), _ANY_SCENARIO, DEFAULT_AGENT
    )
    for_run = _TemplateChecker(document, names)
    for_task = _TemplateChecker(document, {**names, "task": tasks[0], "seat": "coder"})
    for key, word in _command_words(file):
        for_run.render((key,), word)
    for name, value in file.env.items():
        for_run.render(("env", name), value)
    _check_written_files(for_run, file)
    for text in (*file.agent.after_success, file.agent.says_done, file.agent.says_failed):
        for_task.render(("agent",), text or "")
    if file.journal:
        for_run.check_path(("journal", "path"), file.journal.path)
    if file.transcript:
        for pattern in file.transcript.files:
            for_task.check_path(("transcript", "files"), pattern)
        for_task.check_url(("transcript", "url"), file.transcript.url)
    if file.api:
        for_run.check_url(("api", "url"), file.api.url)
        for_run.check_url(("api", "usage_url"), file.api.usage_url)
    if file.server:
        _check_server(document, for_run, for_task, file.server)


def _check_server(document: Document, for_run: "_TemplateChecker", for_task: "_TemplateChecker", table: Server) -> None:
    for pattern in table.log:
        for_run.check_path(("server", "log"), pattern)
    for keys, request in table.requests():
        if mistake := mistake_in(keys[1], request):
            raise document.error(keys, mistake)
        checker = for_task if request.is_for_each_task and request is not table.stop else for_run
        checker.check_url(keys, request.url)
        for source in request.templates:
            checker.render(keys, source)


def _check_written_files(for_run: "_TemplateChecker", file: ProfileFile) -> None:
    for name, text in file.files.items():
        for_run.check_path(("files", name), name.removeprefix("~/"))
        for_run.render(("files", name), text)
    for index, edit in enumerate(file.edit):
        for_run.check_path(("edit", index, "file"), edit.file)
        for_run.render(("edit", index, "put"), edit.put)
    if file.agent.ticks:
        for_run.check_path(("agent", "ticks", "file"), file.agent.ticks.file)


def _command_words(file: ProfileFile) -> list[tuple[str, str]]:
    """Each word of each command, after the key that holds it."""
    commands = {
        "command": file.command,
        "timeout_args": file.timeout_args or [],
        "stall_args": file.stall_args or [],
        "restart": file.restart or [],
        "status": file.status.command if file.status else [],
        "setup": [word for command in file.setup_commands for word in command],
    }
    return [(key, word) for key, words in commands.items() for word in words]


class _TemplateChecker:
    """Renders a profile's templates with one set of variables, and places each mistake in the file."""

    def __init__(self, document: Document, variables: templates.Variables) -> None:
        self._document = document
        self._variables = variables

    def render(self, keys: Keys, source: str) -> str:
        if "\0" in source:
            raise self._document.error(keys, "it holds a NUL character. Remove it.")
        try:
            return templates.render(source, self._variables)
        except templates.TemplateError as error:
            problem = f"bad template: {error}. It can use: {', '.join(self._variables)}."
            raise self._document.error(keys, problem) from None

    def check_path(self, keys: Keys, source: str) -> None:
        self._document.check_path(keys, re.sub(r"^/(workspace|home)/", "", self.render(keys, source)))

    def check_url(self, keys: Keys, source: str | None) -> None:
        if source is not None and not _LOOPBACK_URL.match(self.render(keys, source)):
            advice = "Start it with http://127.0.0.1:{{ port }}/."
            raise self._document.error(keys, f"a case is offline, so the URL must be on loopback. {advice}")
