"""Finds the real agents that a harness could start without asking PATH, such as the CLI that an SDK ships with."""

import contextlib
import functools
import os
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from canary.runner.processes import isolation, process_facts

# The end of the path of each real agent. The preloads use it too, so it must mean the same in JavaScript.
PATTERN = "/(?:" + "|".join((
    r"claude_agent_sdk/_bundled/claude",
    r"claude/versions/[\d.]+",
    r"@anthropic-ai/claude-(?:agent-sdk|code)[^/]*/(?:bin/)?(?:claude|claude\.exe|cli\.js)",
    r"@openai/codex[^/]*/(?:bin/codex\.js|vendor/[^/]+/[^/]+/codex)",
    r"codex_cli_bin/bin/codex",
    r"@google/gemini-cli/(?:bundle/gemini|dist/index)\.js",
    r"opencode-[^/]+/bin/\.?opencode(?:\.exe)?",
    r"\.opencode/bin/opencode",
)) + ")$"  # fmt: skip

RealAgents = dict[str, str]  # The name of the agent at each path.

_AGENT_NAME = re.compile("claude|codex|gemini|opencode")
_IN_SITE_PACKAGES = ("claude_agent_sdk/_bundled/claude", "codex_cli_bin/bin/codex")
_IN_NODE_MODULES = (
    "@anthropic-ai/claude-*/cl*",
    "@anthropic-ai/claude-*/bin/claude*",
    "@openai/codex*/bin/codex.js",
    "@openai/codex*/vendor/*/*/codex",
    "@google/gemini-cli/*/*.js",
    "opencode-*/bin/*opencode*",
)
_NESTED = ("*/node_modules", "@*/*/node_modules", ".pnpm/*/node_modules")
_TAKE_NO_PRELOAD = re.compile(rb"\b(bunx?|deno)\b")
_FIRST_LINE_BYTES = 200


def agent_at(path: str) -> str | None:
    """The name of the real agent that the file is, if it is one."""
    match = re.search(PATTERN, path)
    name = match and _AGENT_NAME.search(match[0])
    return name[0] if name else None


@functools.cache
def on_path(path: str) -> RealAgents:
    """But for a launcher that other programs share, such as that of mise or volta."""
    found = {}
    for name in _AGENT_NAME.pattern.split("|"):
        real = os.path.realpath(program) if (program := shutil.which(name, path=path)) else ""
        if name in os.path.basename(real) or agent_at(real):
            found[real] = name
    return found


@functools.cache
def bundled(command: tuple[str, ...], folders: tuple[str, ...], path: str) -> RealAgents:
    """Those that are installed with the command, with a file that it names, or in one of the folders."""
    named = [shutil.which(command[0], path=path), *(os.path.join(folders[0], word) for word in command)]
    files = [Path(name) for name in named if name and len(name) < 4096 and os.path.isfile(name)]
    places = {*map(Path, folders), *(file.parent for file in files), *(file.resolve().parent for file in files)}
    found = (str(file.resolve()) for folder in _package_folders(places) for file in _candidates_in(folder))
    return {file: name for file in sorted(found) if (name := agent_at(file)) and os.path.isfile(file)}


def _package_folders(places: set[Path]) -> set[Path]:
    folders = set()
    for place in places:
        folders |= {above / "node_modules" for above in (place, *place.parents)}
        for environment in (place.parent, place / ".venv", place / "venv"):
            folders |= set(environment.glob("lib/python*/site-packages"))
    return {folder for folder in folders if os.path.isdir(folder)}


def _candidates_in(folder: Path) -> Iterator[Path]:
    """One tree may hold several nested copies."""
    if folder.name != "node_modules":
        yield from (folder / name for name in _IN_SITE_PACKAGES)
        return
    for pattern in _IN_NODE_MODULES:
        yield from folder.glob(pattern)
    for nested in (one for pattern in _NESTED for one in folder.glob(pattern)):
        if nested.resolve() == folder.resolve() / nested.relative_to(folder):  # A link may lead back up.
            yield from _candidates_in(nested)


def takes_no_preload(program: str) -> bool:
    """Whether it is Bun or Deno, or a script for one of them."""
    with contextlib.suppress(OSError), open(program, "rb") as file:
        start = file.readline(_FIRST_LINE_BYTES)
        return bool(_TAKE_NO_PRELOAD.search(start if start.startswith(b"#!") else os.fsencode(Path(program).name)))
    return False


def running(path: str, covered: Collection[str]) -> str | None:
    """A real agent among our descendants. What runs under the path of one that is `covered` is a stub."""
    for process in isolation.descendants():
        for word in (process_facts.program(process), *process_facts.command_line(process)[:2]):
            real = os.path.realpath(word) if _AGENT_NAME.search(word) else ""
            if (agent_at(real) or real in on_path(path)) and real not in covered:
                return real
    return None


def advice(path: str) -> str:
    return (
        f"The harness prefers {path} to the stub on PATH, and we cannot redirect it here. Have the harness pass the "
        "CLI from PATH (`cli_path`, `pathToClaudeCodeExecutable` or `codexPathOverride`), or remove that file."
    )
