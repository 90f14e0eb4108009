"""The parts of the user's home folder that a profile asks for, as for a harness that is installed there."""

import shutil
from pathlib import Path

from canary.errors import InputError
from canary.runner.workspace.project_files import may_hold_keys, select

_OF_THE_AGENTS = (".claude", ".claude.json", ".codex")  # They hold a login.


def is_private(name: str) -> bool:
    return any(part in _OF_THE_AGENTS or may_hold_keys(part) for part in Path(name).parts)


def copy_from_home(name: str, home: Path, profile: Path) -> None:
    """By the rules of a project: within its limits, and without keys, packages or big ignored folders."""
    source, place = Path.home() / name, f"{profile}: from_home: {name}"
    if is_private(name):
        raise InputError(f"{place}: it may hold keys, and is never copied. Give a made-up one under [files].")
    try:
        files = [Path(name, file) for file in select(source, profile).files] if source.is_dir() else [Path(name)]
        (home / name if source.is_dir() else home).mkdir(parents=True, exist_ok=True)
        for file in files:
            (home / file).parent.mkdir(parents=True, exist_ok=True)
            # Of a link to a file, the case gets the file. A link to a folder would lead back to the user's.
            if not (Path.home() / file).is_dir():
                shutil.copy2(Path.home() / file, home / file)
    except OSError as error:
        raise InputError(f"{place}: {error.filename}: {error.strerror}. Install it, or remove the entry.") from None
