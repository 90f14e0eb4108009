"""The files that were in a clone before its agent, and in no commit. They never land, whatever git comes to ignore."""

import os
from collections.abc import Iterable
from pathlib import Path

from canary.runplan.host.git.command import Git
from canary.runplan.host.git.products import is_product
from canary.runplan.host.runs import write_whole

_FILES_OF_A_FOLDER_MAX = 100  # A new folder with more is installed packages.


class MadeBySetup:
    def __init__(self, git: Git, list_file: Path) -> None:
        self._git = git
        self._list = list_file

    def note(self) -> None:
        """Call it when `setup` has ended."""
        others = self._git.untracked()
        names = [name for other in others for name in self._names_in(other.removesuffix("/"))]
        write_whole(self._list, os.fsencode("\0".join(names)))

    def _names_in(self, name: str) -> list[str]:
        """A folder is named as a whole only if no agent would put its work into it."""
        path = self._git.cwd / name
        if path.is_symlink() or not path.is_dir():
            return [name]
        if not os.access(path, os.R_OK | os.X_OK) or is_product(path) or (path / ".git").exists():
            return [f"{name}/"]
        names = [inner for entry in os.listdir(path) for inner in self._names_in(f"{name}/{entry}")]
        return names if len(names) <= _FILES_OF_A_FOLDER_MAX else [f"{name}/"]

    def forget(self) -> None:
        self._list.unlink(missing_ok=True)

    def names(self) -> list[str]:
        """A folder's name ends in a slash."""
        if not self._list.exists():
            return []
        return [name for name in os.fsdecode(self._list.read_bytes()).split("\0") if name]

    def without(self, paths: Iterable[str]) -> list[str]:
        """Those of these paths that `setup` did not make."""
        names = set(self.names())
        folders = tuple(name for name in names if name.endswith("/"))
        return [path for path in paths if path not in names and not f"{path}/".startswith(folders)]

    def is_newer(self, name: str) -> bool:
        return (self._git.cwd / name).lstat().st_mtime_ns > self._list.stat().st_mtime_ns

    def give_up(self, paths: list[str]) -> None:
        """Those of these files that the agent has changed are its work from now on."""
        named = set(self.names()) & set(map(os.path.normpath, paths))
        if taken := {name for name in named if (self._git.cwd / name).is_file() and self.is_newer(name)}:
            noted = self._list.stat()
            write_whole(self._list, os.fsencode("\0".join(name for name in self.names() if name not in taken)))
            os.utime(self._list, ns=(noted.st_atime_ns, noted.st_mtime_ns))
