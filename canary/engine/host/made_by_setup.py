"""The files that `setup` made in a worktree. They stay there, and never land, whatever git comes to ignore."""

import os
from pathlib import Path

from canary.engine.host.git import git_folder_of, names_from

_FILES_OF_A_FOLDER_MAX = 100  # A new folder with more is installed packages, into which no agent puts its work.


class MadeBySetup:
    def __init__(self, worktree: Path) -> None:
        self._worktree = worktree

    def note(self) -> None:
        """Call it when `setup` has ended."""
        others = ("ls-files", "--others", "--exclude-standard")
        names = names_from(self._worktree, *others, "--ignored", "--directory")
        for name in names_from(self._worktree, *others, "--directory", "--no-empty-directory"):
            files = names_from(self._worktree, *others, "--", f":(literal){name}") if name.endswith("/") else [name]
            names += files if len(files) <= _FILES_OF_A_FOLDER_MAX else [name]
        self._list.write_bytes(os.fsencode("\0".join(names)))

    def names(self) -> list[str]:
        """A folder's name ends in a slash."""
        if not self._list.exists():
            return []
        return [name for name in os.fsdecode(self._list.read_bytes()).split("\0") if name]

    def includes(self, path: str) -> bool:
        return any(Path(path).is_relative_to(name) for name in self.names())

    def changed_since(self) -> list[str]:
        """The files, not those in its folders, that were written after `setup`."""
        files = (name for name in self.names() if (self._worktree / name).is_file())
        return [name for name in files if self.is_newer(name)]

    def is_newer(self, name: str) -> bool:
        return not self._list.exists() or (self._worktree / name).lstat().st_mtime_ns > self._list.stat().st_mtime_ns

    def give_up(self, paths: list[str]) -> None:
        """Those of these files that the agent has changed are its work from now on."""
        taken = set(self.changed_since()) & set(map(os.path.normpath, paths))
        if taken:
            noted = self._list.stat()
            self._list.write_bytes(os.fsencode("\0".join(name for name in self.names() if name not in taken)))
            os.utime(self._list, ns=(noted.st_atime_ns, noted.st_mtime_ns))

    @property
    def _list(self) -> Path:
        return git_folder_of(self._worktree) / "runplan-made-by-setup"
