"""The small scripts that stand on PATH in place of the agents and of other tools."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from canary.model.bundled import bundled
from canary.runner.interpreter import python_command


def write_shims(folder: Path, socket_path: Path, names: Iterable[str]) -> None:
    """The commands that a harness finds on PATH. Each names the socket itself: harnesses filter the environment."""
    folder.mkdir()
    stub = python_command("-I", "-S", str(bundled() / "stubs" / "agent.py"), str(socket_path))
    for name in names:
        (folder / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join([*stub, name])} "$@"\n'))
        (folder / name).chmod(0o755)
