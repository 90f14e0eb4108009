"""The clones in which agents and verify commands work.

A clone's `.git` belongs to whoever works there. runplan writes and reads its files through the user's repository, with
an index of its own, so no setting, exclude or index flag that is changed in the clone can hide a file.
"""

import contextlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from canary.runplan.core.messages import CloneUser
from canary.runplan.host.git import submodules
from canary.runplan.host.git.command import GitError, git_folder_of
from canary.runplan.host.git.folders import Trash, keeps_file_modes
from canary.runplan.host.git.made_by_setup import MadeBySetup
from canary.runplan.host.git.repository import Repository
from canary.runplan.host.git.template import Template, write_ref

# A clone has every file, and every edit in it is seen, whatever the user's own checkout is set to.
_WHOLE_AND_EXACT = (
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "checkout.workers=0",  # One for each core.
)
_OF_AN_UNFINISHED_COMMIT = ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG")


class Clone:
    def __init__(self, repository: Repository, template: Template, trash: Trash, branch: str, path: Path, notes: Path):
        self.repository = repository
        self.branch = branch
        self.path = path
        self.notes = notes  # runplan's own files about it.
        self.installs = notes / "installs"  # What is installed or built for it outside its folder.
        self.git_folder = path / ".git"
        in_it = repository.interruptible_git.at(path).with_env(GIT_WORK_TREE=path)
        self.own_git = in_it.with_env(GIT_DIR=self.git_folder)
        through_the_users = in_it.with_env(GIT_DIR=repository.git_folder, GIT_INDEX_FILE=notes / "index")
        self.runplans_git = through_the_users.with_config(*_WHOLE_AND_EXACT, f"core.fileMode={template.file_mode}")
        self.made_by_setup = MadeBySetup(self.runplans_git, notes / "made-by-setup")
        self._template = template
        self._trash = trash

    def make_clean(self, commit: str, submodule_sources: Sequence[Path]) -> None:
        """Afterwards it is as a new clone of `commit` would be."""
        (self.notes / "ready").unlink(missing_ok=True)
        self.made_by_setup.forget()
        self._trash.take(self.installs)
        if not self._could_reuse_files(commit):
            self.remove()
            self.path.mkdir(parents=True)
            self.notes.mkdir(parents=True)
            self.runplans_git("read-tree", "--reset", "-u", commit)
        self.write_git_folder(commit)
        submodules.provide(self.repository.git.at(self.path), submodule_sources)

    def _could_reuse_files(self, commit: str) -> bool:
        """Looking at a file takes far less time than writing it."""
        git = self.runplans_git
        if not (self.notes / "index").exists() or not self.path.is_dir():
            return False
        try:
            if git("diff-index", "--cached", "--name-only", commit, "--", "*.gitattributes"):
                return False  # Those change how other files are written.
            self._trash.take(self.git_folder)
            for path in submodules.pinned_in(git):
                self._trash.take(self.path / path)
            git("clean", "--quiet", "--force", "--force", "-d", "-x")
            git("read-tree", "--reset", "-u", commit)
        except (GitError, OSError):  # A verify command may leave what git cannot remove, such as a read-only folder.
            return False
        return True

    def write_git_folder(self, commit: str) -> None:
        given = self._template.write(self.git_folder)
        given.pop(f"refs/heads/{self.branch}", None)
        (self.notes / "given").write_text("\n".join(given.values()))
        self._point_at(commit)

    def put_back(self, commit: str, submodule_sources: Sequence[Path]) -> None:
        """Make the tracked files, HEAD and the index as `commit` has them. Everything else stays."""
        self.runplans_git("read-tree", "--reset", "-u", commit)
        self._point_at(commit)
        submodules.provide(self.repository.git.at(self.path), submodule_sources)

    def _point_at(self, commit: str) -> None:
        write_ref(self.git_folder, f"refs/heads/{self.branch}", commit)
        write_ref(self.git_folder, "HEAD", f"ref: refs/heads/{self.branch}")
        shutil.copy2(self.notes / "index", self.git_folder / "index")  # Git goes by its time, too.
        for name in _OF_AN_UNFINISHED_COMMIT:
            (self.git_folder / name).unlink(missing_ok=True)

    def take_over(self, commit: str) -> None:
        """Call it when no process of the task is left, so that a lock is a dead one's."""
        if not self.path.is_dir() or not self.notes.is_dir():
            return
        (self.notes / "index.lock").unlink(missing_ok=True)
        if self.git_folder.is_symlink() or not self.git_folder.is_dir():  # It is gone, or leads to another's.
            self._trash.take(self.git_folder)
            self.runplans_git("read-tree", commit)
            self.write_git_folder(commit)
        for name in ("index.lock", "HEAD.lock", "config.lock", f"refs/heads/{self.branch}.lock"):
            (self.git_folder / name).unlink(missing_ok=True)

    def remove(self) -> None:
        self._trash.take(self.notes)
        self._trash.take(self.path)

    def mark_ready(self, commit: str) -> None:
        (self.notes / "ready").write_text(commit)

    @property
    def ready_at(self) -> str | None:
        """The commit for which it was made and set up, if that was finished."""
        with contextlib.suppress(FileNotFoundError):
            return (self.notes / "ready").read_text() if self.git_folder.is_dir() else None
        return None

    @property
    def given_commits(self) -> list[str]:
        """What the user's refs pointed at when the clone was made."""
        return (self.notes / "given").read_text().split()

    @property
    def has_own_history(self) -> bool:
        """Whether anybody has made a commit in it, or moved its HEAD."""
        if (self.git_folder / "logs/HEAD").exists():
            return True
        return any(path.parent.name != "info" for path in self.git_folder.glob("objects/*/*"))

    @property
    def added_worktrees(self) -> list[Path]:
        files = self.git_folder.glob("worktrees/*/gitdir")
        folders = [Path(os.fsdecode(file.read_bytes()).rstrip("\n")).parent for file in files]
        return [folder for folder in folders if git_folder_of(folder).is_relative_to(self.git_folder / "worktrees")]


class Clones:
    """Those of one run. A task has two: its coder's, and one that its verify commands and its reviewer get afresh."""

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
