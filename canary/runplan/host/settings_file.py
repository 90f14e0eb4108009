"""Finds `runplan.toml`, and refuses to pass over one that is not where it is read."""

import contextlib
import shlex
from pathlib import Path
from typing import Any

import msgspec

from canary.runplan.core.errors import NextAction, RunplanError
from canary.runplan.core.inputs.settings import SETTINGS_FILE, Settings, parse_settings
from canary.runplan.host.runs import read_input


def read_settings(root: str, flags: dict[str, Any]) -> Settings:
    path = Path(root, SETTINGS_FILE)
    settings = parse_settings(read_input(path), str(path)) if path.exists() else Settings()
    return msgspec.structs.replace(settings, **flags)


def refuse_unread_settings(root: Path, cwd: Path, plan: Path) -> None:
    """Its verify commands and budget would not hold. We cannot read it instead: its commands are for its own folder."""
    read = root / SETTINGS_FILE
    starts = (cwd.resolve(), plan.absolute().parent.resolve())
    folders = [folder for start in starts for folder in (start, *start.parents) if folder.is_relative_to(root)]
    for path in (path for folder in dict.fromkeys([*folders, root]) for path in _settings_in(folder)):
        if read.exists() and path.samefile(read):
            continue
        problem = f"{path}: this file would not be read: the settings are in {read}, and commands run in that folder"
        if read.exists():
            raise RunplanError(problem, "Merge the two files into that one.")
        raise RunplanError(problem, NextAction("Move it there.", shlex.join(["mv", str(path), str(read)])))


def warnings_of_settings_beside(plan: Path, root: Path) -> list[str]:
    """Beside a plan outside the repository, the file may be another project's."""
    folder = plan.absolute().parent.resolve()
    unread = [] if folder.is_relative_to(root) else _settings_in(folder)
    return [f"{path} is not read: the settings are in {root / SETTINGS_FILE}" for path in unread]


def _settings_in(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return [path for path in folder.iterdir() if path.name.lower().removeprefix(".") == SETTINGS_FILE]
    return []
