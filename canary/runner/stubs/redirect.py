"""Leads every way of starting an agent to the stubs: by shims on PATH, and also where a harness does not ask PATH.

A real agent that we have found is covered by a mount. For one that we have not, and where mounts are refused, Node.js
and Python load a small file of ours that swaps the program as it is started. Neither way changes a file of the user's.
"""

import json
import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from canary.agents.ops import REDIRECTED
from canary.agents.personas import ACP_COMMANDS, PERSONAS
from canary.bundled import bundled
from canary.errors import CannotJudge
from canary.runner.box import mounts
from canary.runner.processes.interpreter import python_command
from canary.runner.stubs import real_cli
from canary.text.tokens import PLANTED_COMMAND

_IN_PLACE = "in-place"  # Inside the stubs' folder: those that take the place of a real agent which is not on PATH.
PRELOAD = bundled() / "stubs" / "preload"
_ZSH_FILES = (".zshenv", ".zprofile", ".zshrc", ".zlogin")
# For a file that is run as `node cli.js`. It works as a module of either kind.
_SCRIPT = """#!/usr/bin/env node
import("node:child_process").then(({ spawn }) => {
  const stub = spawn(%s, process.argv.slice(2), { stdio: "inherit" });
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stub.kill(name));
  stub.on("exit", (code) => process.exit(code ?? 1));
});
"""


def write_stubs(folder: Path, socket_path: Path, more_names: Iterable[str] = ()) -> None:
    write_shims(folder, socket_path, [*PERSONAS, *ACP_COMMANDS, PLANTED_COMMAND, *more_names])
    write_shims(folder / _IN_PLACE, socket_path, PERSONAS, f"export {REDIRECTED}=1\n")


def write_shims(folder: Path, socket_path: Path, names: Iterable[str], first_line: str = "") -> None:
    folder.mkdir()
    for name in names:
        (folder / name).write_bytes(os.fsencode(shim_text(socket_path, name, first_line)))
        (folder / name).chmod(0o755)


def shim_text(socket_path: Path, name: str, first_line: str = "") -> str:
    """It names the socket itself, since harnesses filter the environment."""
    stub = python_command("-I", "-S", str(bundled() / "stubs" / "agent.py"), str(socket_path))
    return f'#!/bin/sh\n{first_line}exec {shlex.join([*stub, name])} "$@"\n'


def real_unless_given(words: Iterable[str], real: str) -> str:
    """A shim's first line. It spares most calls the start of Python."""
    patterns = "|".join(f"*' {word} '*" for word in words)
    return f'case " $* " in {patterns}) ;; *) exec {shlex.quote(real)} "$@" ;; esac\n'


def with_preloads(env: dict[str, str], stubs: Path) -> dict[str, str]:
    if env.get("CANARY_NO_PRELOAD"):
        return env
    require = f"--require {json.dumps(str(PRELOAD / 'redirect.cjs'), ensure_ascii=False)}"
    return env | {
        "CANARY_STUBS": str(stubs / _IN_PLACE),
        "CANARY_REAL_AGENTS": real_cli.PATTERN,
        "NODE_OPTIONS": " ".join(filter(None, [require, env.get("NODE_OPTIONS")])),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(PRELOAD), env.get("PYTHONPATH")])),
    }


def cover(real_agents: real_cli.RealAgents, stubs: Path) -> list[str]:
    """In a mount namespace of our own. Returns those that are now covered."""
    return [path for path, name in real_agents.items() if mounts.cover(path, _stand_in(path, stubs / _IN_PLACE / name))]


def _stand_in(path: str, shim: Path) -> Path:
    if not path.endswith(".js"):
        return shim
    script = shim.with_suffix(".js")
    script.write_text(_SCRIPT % json.dumps(str(shim)))
    script.chmod(0o755)
    return script


def refuse_if_out_of_reach(program: str, uncovered: list[str]) -> None:
    if uncovered and real_cli.takes_no_preload(program):
        raise CannotJudge(f"the harness was not started, lest it run a real agent. {real_cli.advice(uncovered[0])}")


def keep_path_in_login_shells(home: Path, path: str) -> None:
    """In a case's own HOME. The system's profile sets PATH afresh, and these are read after it."""
    for name in (".profile", ".zlogin", ".bash_profile", ".bash_login"):
        # Of its three, bash reads only the first that exists.
        if name in (".profile", ".zlogin") or (home / name).exists():
            with (home / name).open("ab") as file:
                file.write(os.fsencode(f"\n{_puts_first(path)}"))


def with_path_kept(env: dict[str, str], path: str, folder: Path) -> dict[str, str]:
    """The same for the user's own HOME, in which we write nothing. Their own files are still read, and first."""
    folder.mkdir()
    _write_after(folder / "bash", env.get("BASH_ENV"), path)
    users_zsh = Path(env.get("ZDOTDIR") or env.get("HOME") or "/")
    for name in _ZSH_FILES:
        _write_after(folder / name, str(users_zsh / name), path)
    return env | {"BASH_ENV": str(folder / "bash"), "ZDOTDIR": str(folder)}


def _write_after(file: Path, users_file: str | None, path: str) -> None:
    users = f"[ ! -f {shlex.quote(users_file)} ] || . {shlex.quote(users_file)}\n" if users_file else ""
    file.write_bytes(os.fsencode(users + _puts_first(path)))


def _puts_first(path: str) -> str:
    return f'case "$PATH:" in {shlex.quote(path)}:*) ;; *) export PATH={shlex.quote(path)}:"$PATH" ;; esac\n'
