"""Writes a draft as a profile that a person can read: each key under its reason, and the missing ones as comments."""

import re
from collections.abc import Iterator

import msgspec

from canary.onboarding.draft import DEFAULT_KEYS, Draft
from canary.spec import ProfileFile
from canary.spec.version import VERSION
from canary.text.plain import inert, shorten
from canary.text.toml_text import toml

_UNSAFE_IN_LITERAL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|'''|'\Z")
_SOURCE_CHARS_MAX = 100
_WORDS = {
    "done": ("How it says that one call succeeded.", r"iteration \d+ ok"),
    "failed": ("How it says that one call failed.", r"iteration \d+ failed"),
    "success": ("How it claims that the run went well.", "all tasks completed"),
}


def text_of(draft: Draft) -> str:
    file = draft.file
    parts = (
        _top(draft),
        _edits(file),
        _tables(file),
        _agent(file),
        _roles_and_tools(file),
        _server(file),
        _terminal(draft),
        _outputs(file),
    )
    return "".join(f"{line}\n" for part in parts for line in part)


def _top(draft: Draft) -> Iterator[str]:
    file = draft.file
    yield "# Written by `canary init`. Strings are Jinja2 templates, and paths are in a case's copy of the project."
    yield "# A check whose key is missing skips, so each key that you fill in grades more."
    yield f"version = {VERSION}"
    yield f"name = {toml(file.name)}"
    yield f"command = {toml(file.command)}"
    yield from _key("project", file.project, "Each case starts from a copy of this folder.")
    yield from _key("from_home", file.from_home, "Each case's HOME gets a copy of these from yours.")
    yield from _key("remote", file.remote, "Each case's repository has an `origin` of its own.")
    if not file.sandbox:
        yield "sandbox = false  # It can change any file of yours."
    yield from _key("work", file.work, "`iterations`: call n plays task n. `tasks`: a call's prompt says which it is.")
    yield from _key("fail_on", file.fail_on, "Milder findings are shown, and do not fail the run.")
    yield from _key("setup", file.setup, "Makes the plan from a scenario's tasks.")
    if file.max_gap_s != DEFAULT_KEYS.max_gap_s:
        yield from _key("max_gap_s", file.max_gap_s, "For how long a pause is watched that cannot be skipped.")
    if file.clock != DEFAULT_KEYS.clock:
        yield from _key("clock", file.clock, "It did not start on a clock that skips its waits.")
    if file.grace_s != DEFAULT_KEYS.grace_s:
        yield from _key("grace_s", file.grace_s, "How long it may take to notice that a call has ended.")
    yield from _key("fail_fast", file.fail_fast, "It is meant to stop at its first failure.", True)
    why = "How to give it a short time limit. Without this, its own is waited out, on Linux."
    yield from _key("timeout_args", None, why, ["--timeout", "{{ seconds }}"])


def _edits(file: ProfileFile) -> Iterator[str]:
    for edit in file.edit:
        yield "\n# Changes a case's copy of the file, and never yours.\n[[edit]]"
        yield from (f"file = {toml(edit.file)}", f"find = {_value(edit.find)}", f"put = {_value(edit.put)}")


def _tables(file: ProfileFile) -> Iterator[str]:
    for name, table in (("env", file.env), ("files", file.files)):
        if table:
            yield f"\n[{name}]"
            yield from (f"{toml(key)} = {_value(value)}" for key, value in table.items())
    if file.policy != DEFAULT_KEYS.policy:
        yield "\n[policy]"
    yield from _key("detaches", file.policy.detaches, "Its command returns on purpose while its work goes on.")
    if file.policy.markers_needed > 1:
        yield from _key("markers_needed", file.policy.markers_needed, "It stops when it has heard the marker so often.")


def _agent(file: ProfileFile) -> Iterator[str]:
    agent = file.agent
    yield "\n[agent]"
    yield from _key("says_done", agent.says_done, "What an agent says when the work is complete.", "ALL_DONE")
    yield from _key("ticks", msgspec.to_builtins(agent.ticks), "The agent must mark its task as done in the plan.")
    yield from _key("after_success", agent.after_success, "The last task makes the file that ends the loop.")
    yield from _key("commits", agent.commits, "The agent must commit its work.")
    yield from _key("min_seconds", agent.min_seconds, "It misreads an agent that ends sooner.")
    yield from _key("lenient", agent.lenient, "Go on where the real CLI would not, so that the rest is graded.")


def _roles_and_tools(file: ProfileFile) -> Iterator[str]:
    for role in file.role:
        yield "\n# A call that is no task. `steps` say how it answers, and a scenario may script it by name.\n[[role]]"
        yield from (f"{key} = {_value(value)}" for key, value in msgspec.to_builtins(role).items())
    for tool in file.tool:
        yield "\n# We stand in for this program. `stdout`, `stderr` and `exit` say how it answers.\n[[tool]]"
        yield from (f"{key} = {_value(value)}" for key, value in msgspec.to_builtins(tool).items())


def _server(file: ProfileFile) -> Iterator[str]:
    if file.server is None:
        return
    server, tasks = msgspec.to_builtins(file.server), "http://127.0.0.1:{{ port }}/tasks"
    yield "\n# It does not end by itself, so it is stopped once its tasks have settled.\n[server]"
    yield from _key("submit", server.get("submit"), "Hands it one task.")
    yield from _key("settled", None, "Saves waiting for it to go quiet.", {"url": tasks, "matches": '"running": 0'})
    yield from _key("log", server.get("log"), "These files stand in for its screen.", ["server.log"])
    yield from _key("views", None, "And so do the replies to these.", [{"url": tasks}])


def _terminal(draft: Draft) -> Iterator[str]:
    yield "\n[terminal]"
    for key, (about, example) in _WORDS.items():
        sources = (inert(shorten(line.strip(), _SOURCE_CHARS_MAX)) for line in draft.source_lines.get(key, []))
        about_with_sources = about + "".join(f"\n#   from: {line}" for line in sources)
        yield from _key(key, getattr(draft.keys.terminal, key), about_with_sources, example)


def _outputs(file: ProfileFile) -> Iterator[str]:
    transcript, journal = file.transcript, file.journal
    yield "\n[transcript]" if transcript else "\n# [transcript]"
    yield from _key("files", transcript and transcript.files, "Where it keeps what agents wrote.", ["logs/*.log"])
    yield "\n[journal]" if journal else "\n# [journal]"
    yield from _key("path", journal and journal.path, "Where it keeps every line that it prints.", "run.log")
    yield from _key("ignore", journal and journal.ignore, "It prints these before or after its calls, and keeps none.")


def _key(name: str, value: object, about: str, example: object = None) -> Iterator[str]:
    """With no value: its example as a comment or, with no example either, nothing."""
    if value:
        yield f"# {about}\n{name} = {_value(value)}"
    elif example:
        yield f"# {about}\n# {name} = {_value(example)}"


def _value(value: object) -> str:
    """The text of a file reads best on lines of its own."""
    if isinstance(value, str) and "\n" in value and not _UNSAFE_IN_LITERAL.search(value):
        return f"'''\n{value}'''"
    return toml(value)
