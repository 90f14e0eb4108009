"""A path as the disk spells it. macOS finds a file under any letter case, and under either form of an accent."""

import contextlib
import os
import unicodedata
from pathlib import Path


def as_on_disk(path: Path) -> Path:
    """For an absolute path that exists. Git and `getcwd` give this spelling, so only it can be compared with theirs."""
    spelled = Path(path.anchor)
    for name in path.parts[1:]:
        spelled /= _entry_for(name, spelled)
    return spelled


def _entry_for(name: str, folder: Path) -> str:
    with contextlib.suppress(OSError):  # A folder may let us pass, and not list it.
        entries = os.listdir(folder)
        if name not in entries:
            return next((entry for entry in entries if _folded(entry) == _folded(name)), name)
    return name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
