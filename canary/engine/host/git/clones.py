"""The clones of one run. A task has two: its coder's, and one that its checks and its reviewer get afresh."""

import contextlib
from pathlib import Path

from canary.engine.core.messages import CloneUser
from canary.engine.host.git.clone import Clone
from canary.engine.host.git.folders import Trash, keeps_file_modes
from canary.engine.host.git.repository import Repository
from canary.engine.host.git.search_paths import SearchPaths
from canary.engine.host.git.template import GLOBAL_SETTINGS, Template


class Clones:
    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository = repository
        self._folder = folder
        self._template = Template(repository, keeps_file_modes(folder))
        self._trash = Trash(folder / "trash")
        self.search_paths = SearchPaths(repository.git)

    def of(self, branch: str, user: CloneUser) -> Clone:
        place = Path("coder" if user == "coder" else "checks", branch.rpartition("/")[2])
        path, notes = self._folder / place, self._folder / "notes" / place
        return Clone(self.repository, self._template, self._trash, branch, path, notes)

    def environment_for(self, clone: Clone, is_agent: bool) -> dict[str, str]:
        variables = self.search_paths.environment_for(clone)
        if is_agent:  # A project's tests may give git a HOME of their own, which this would overrule.
            variables["GIT_CONFIG_GLOBAL"] = str(clone.git_folder / GLOBAL_SETTINGS)
        return variables

    def close(self) -> None:
        """Only clones that hold work are left."""
        self._trash.empty()
        for name in ("coder", "checks", "notes/coder", "notes/checks", "notes", "."):
            with contextlib.suppress(OSError):
                (self._folder / name).rmdir()
