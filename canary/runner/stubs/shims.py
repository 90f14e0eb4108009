"""The small scripts that stand on PATH in place of the agents and of other tools."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from canary.agents.ops import REDIRECTED
from canary.agents.personas import ACP_COMMANDS, PERSONAS
from canary.bundled import bundled
from canary.runner.processes.interpreter import python_command

IN_PLACE = "in-place"  # Inside the stubs' folder: those that take the place of a real agent which is not on PATH.


def write_stubs(folder: Path, socket_path: Path, more_names: Iterable[str] = ()) -> None:
    write_shims(folder, socket_path, [*PERSONAS, *ACP_COMMANDS, *more_names])
    write_shims(folder / IN_PLACE, socket_path, PERSONAS, f"export {REDIRECTED}=1\n")


def write_shims(folder: Path, socket_path: Path, names: Iterable[str], first_line: str = "") -> None:
    """Each names the socket itself, since harnesses filter the environment."""
    folder.mkdir()
    stub = python_command("-I", "-S", str(bundled() / "stubs" / "agent.py"), str(socket_path))
    for name in names:
        (folder / name).write_bytes(os.fsencode(f'#!/bin/sh\n{first_line}exec {shlex.join([*stub, name])} "$@"\n'))
        (folder / name).chmod(0o755)
