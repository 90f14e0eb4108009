"""Spots an SDK that would run the real CLI that it ships with, where the stub on PATH is never asked."""

import contextlib
import re
from pathlib import Path

import psutil

from canary.runner import isolation

_BUNDLED = re.compile(
    r".*/(claude_agent_sdk/_bundled|node_modules/(@anthropic-ai/claude-agent-sdk|@openai/codex)[^/]*/.*)/(claude|codex|cli\.js)"
)


def running() -> str | None:
    for process in isolation.descendants():
        with contextlib.suppress(psutil.Error):
            for word in process.cmdline()[:2]:
                if _BUNDLED.fullmatch(word):
                    return word
    return None


def installed_beside(program: str) -> str | None:
    """In the Python environment that `program` belongs to."""
    for environment in dict.fromkeys((Path(program).parent.parent, Path(program).resolve().parent.parent)):
        if path := next(environment.glob("lib/python*/site-packages/claude_agent_sdk/_bundled/claude"), None):
            return str(path)
    return None


def advice(path: str) -> str:
    return (
        f"An SDK prefers its bundled CLI, {path}, to the stub on PATH. Remove that file from this install, or have the "
        "harness pass the CLI from PATH (`cli_path`, `pathToClaudeCodeExecutable` or `codexPathOverride`)."
    )
