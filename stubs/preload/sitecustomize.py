"""Loaded into each Python process of a case: where a real agent would be started, the stub of that name is.

It runs under the harness's own Python, of any version, and at every start. So it imports next to nothing.
"""

from __future__ import annotations

import _posixsubprocess
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_AGENT_NAMES = ("claude", "codex", "gemini", "opencode")
_STUBS, _PATTERN = os.environ.get("CANARY_STUBS"), os.environ.get("CANARY_REAL_AGENTS")
_STARTS = os.environ.get("CANARY_STARTS")


def _redirected(program: str | bytes) -> bytes:
    name = os.fsdecode(program)
    if _STUBS and _PATTERN and any(agent in name for agent in _AGENT_NAMES):
        import re

        real = re.search(_PATTERN, os.path.realpath(name))
        if real:
            name = os.path.join(_STUBS, next(agent for agent in _AGENT_NAMES if agent in real.group()))
    return os.fsencode(name)


def _noted(pid: int) -> int:
    """In a twin, it notes from which lines the child was started, for canary/runner/processes/origins.py."""
    if not _STARTS:
        return pid
    frame: Any = sys._getframe()
    lines = []
    while frame:
        lines.append(f"{frame.f_lineno} 0 {frame.f_code.co_filename}\n")
        frame = frame.f_back
    try:
        with open(f"{_STARTS}/{pid}", "wb") as file:
            file.write(os.fsencode("".join(lines)))
    except OSError:
        pass  # The harness must run as it would without this.
    return pid


def _patch() -> None:
    """`subprocess` starts a program by one of these two."""
    fork_exec, posix_spawn = _posixsubprocess.fork_exec, getattr(os, "posix_spawn", None)

    def fork_and_exec(argv: Any, programs: list[bytes], *rest: Any) -> int:
        return _noted(fork_exec(argv, tuple(map(_redirected, programs)), *rest))

    _posixsubprocess.fork_exec = fork_and_exec  # type: ignore[assignment]
    if posix_spawn:
        os.posix_spawn = lambda program, *rest, **named: _noted(posix_spawn(_redirected(program), *rest, **named))


def _run_the_one_that_we_hide() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = ours


_patch()
_run_the_one_that_we_hide()
