"""The clones of one run. A task has two: its coder's, and one that its checks and its reviewer get afresh."""

import contextlib
from pathlib import Path

from canary.runplan.core.messages import CloneUser
from canary.runplan.host.git.clone import Clone
from canary.runplan.host.git.folders import Trash, keeps_file_modes
from canary.runplan.host.git.repository import Repository
from canary.runplan.host.git.template import Template


class Clones:
    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository = repository
        self._folder = folder
        self._template = Template(repository, keeps_file_modes(folder))
        self._trash = Trash(folder / "trash")

    def of(self, branch: str, user: CloneUser) -> Clone:
        place = Path("coder" if user == "coder" else "checks", branch.rpartition("/")[2])
        path, notes = self._folder / place, self._folder / "notes" / place
        return Clone(self.repository, self._template, self._trash, branch, path, notes)

    def close(self) -> None:
        """Only clones that hold work are left."""
        self._trash.empty()
        for name in ("coder", "checks", "notes/coder", "notes/checks", "notes", "."):
            with contextlib.suppress(OSError):
                (self._folder / name).rmdir()
