"""Gathers the evidence for a scenario's assertions about files and commands."""

import glob
import os
import subprocess
from typing import Literal

from canary.history import Fetched
from canary.history.snapshot import Probed
from canary.runner.evidence import located, read_file
from canary.runner.workspace.workspace import Workspace
from canary.spec import Assertion

_FILES_MAX = 200
_SYNTAX_ERROR = 2  # Many a program exits so for reasons of its own.


def probe(workspace: Workspace, assertions: list[Assertion], at: Literal["end", "hold"]) -> dict[int, Probed]:
    probed = {}
    for index, assertion in enumerate(assertions):
        if assertion.at == at and assertion.file is not None:
            probed[index] = Probed(_read(workspace, assertion.file))
        elif assertion.at == at and assertion.command is not None:
            probed[index] = _run(workspace, assertion.command)
    return probed


def _read(workspace: Workspace, name: str) -> Fetched:
    """A name that no file has may be a glob, which stands for the texts of all its files."""
    path = located(workspace, name)
    if os.path.isdir(path):
        return Fetched(name, "")
    folder = workspace.home if name.startswith("~/") else workspace.root
    matches = glob.glob(name.removeprefix("~/"), root_dir=folder, recursive=True, include_hidden=True)
    if os.path.exists(path) or not matches:
        return read_file(path, name)
    files = [read_file(folder / match, match) for match in sorted(matches)[:_FILES_MAX]]
    is_cut = len(matches) > _FILES_MAX or any(file.cut for file in files)
    return Fetched(name, "\n".join(file.text or "" for file in files), cut=is_cut)


def _run(workspace: Workspace, line: str) -> Probed:
    log, timeout_s = workspace.scratch / "asserted.log", workspace.profile.max_gap_s
    try:
        done = workspace.run_logged(["sh", "-c", line], log, workspace.setup_env, timeout_s)
    except subprocess.TimeoutExpired:
        return Probed(Fetched(line, None, f"it took over {timeout_s:g} s"))
    except OSError as error:
        return Probed(Fetched(line, None, str(error)))
    said = read_file(log, line)
    log.unlink()
    if done.returncode == _SYNTAX_ERROR and subprocess.run(["sh", "-nc", line], capture_output=True).returncode:
        return Probed(Fetched(line, None, f"sh cannot read it: {(said.text or '').strip()}"))
    return Probed(said, done.returncode)
