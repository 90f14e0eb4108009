"""The files that a run has written, as against those that it was given."""

import os
from collections.abc import Iterator
from pathlib import Path

from canary.runner.evidence import read_file
from canary.runner.workspace.workspace import Workspace

_FILES_MAX = 500
_FILE_BYTES_MAX = 1 << 20


def files_in(folder: Path, since_ms: int = 0) -> Iterator[Path]:
    """Regular files only, without git's own, that were last written at that time or later."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in names if name != ".git"):
            is_regular = os.path.isfile(path) and not path.is_symlink()
            if is_regular and path.stat().st_mtime * 1000 >= since_ms:
                yield path


def texts_of_new_files(workspace: Workspace) -> dict[str, str]:
    texts: dict[str, str] = {}
    for folder, prefix in ((workspace.root, ""), (workspace.home, "{{ home }}/")):
        for path in files_in(folder, workspace.began_ms):
            if path.parent == workspace.home and path.name in (".profile", ".zlogin", ".gitconfig"):
                continue  # Ours.
            if len(texts) < _FILES_MAX and path.stat().st_size <= _FILE_BYTES_MAX and str(path).isprintable():
                texts[f"{prefix}{path.relative_to(folder)}"] = read_file(path, "").text or ""
    return texts
