"""The user's repository, as runplan adds to it: commits in the user's name, and the tasks' branches."""

import contextlib
import functools
import re
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from canary.runplan.host import leftovers
from canary.runplan.host.git.base import Base
from canary.runplan.host.git.command import ANY_IDENTITY, COMMAND_S_MAX, Git, GitError, GitTooSlow

SIGNER_S_MAX = 30.0  # Time to type a passphrase or to touch a key. Every other task's git waits meanwhile.

_AFTER_INTERRUPT_S = 2.0  # Once the run is interrupted, a wait that has lasted this long is given up.
_MARK = "RUNPLAN_GIT_OF_RUN"


class Tip(NamedTuple):
    commit: str  # Empty if there is no such branch.
    checkout: str  # Empty if it is checked out nowhere.


class Repository:
    def __init__(self, base: Base, run_id: str, timeout_s: float = SIGNER_S_MAX) -> None:
        self.base = base
        self.root = root = Path(base.root)
        self.git = Git(root, {_MARK: run_id})
        self.interrupted = threading.Event()
        self.interruptible_git = replace(self.git, is_too_slow=self._gives_up)  # For what a resume can do again.
        folders = self.git("rev-parse", "--git-dir", "--git-common-dir", "--git-path", "objects")
        own, shared, objects = folders.split("\n")
        self.git_folder, self.shared_folder, self.objects = root / own, root / shared, root / objects
        self._signer_s = min(SIGNER_S_MAX, timeout_s)

    def commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        """Signed, if the user's commits are."""
        if not self._signs:
            return self.commit_unsigned(tree, parents, message)
        git = replace(self.git, is_too_slow=lambda waited_s: self._gives_up(waited_s, self._signer_s))
        try:
            return self._commit(git, tree, parents, message, "--gpg-sign")
        except GitTooSlow as error:
            raise GitError(f"commit.gpgsign is on, and the signer did not answer: {error}", "signer") from None
        except GitError as error:
            if error.obstacle == "disk-full":
                raise
            raise GitError(f"commit.gpgsign is on, and the signer refused: {error}", "signer") from None

    def commit_unsigned(self, tree: str, parents: Iterable[str], message: str) -> str:
        return self._commit(self.git, tree, parents, message)

    def _commit(self, git: Git, tree: str, parents: Iterable[str], message: str, *options: str) -> str:
        named = [word for parent in parents for word in ("-p", parent)]
        return git.with_config(*self._identity)("commit-tree", *options, *named, "-m", message, tree)

    def tip_of(self, ref: str) -> Tip:
        commit, _, checkout = self.git("for-each-ref", "--format=%(objectname) %(worktreepath)", ref).partition(" ")
        return Tip(commit, checkout)

    def set_branch(self, branch: str, commit: str, only_from: str | None = None) -> None:
        """An empty `only_from` means that the branch must be new."""
        old = [] if only_from is None else [only_from]
        self._update_branch(branch, f"refs/heads/{branch}", commit, *old)

    def delete_landed_branch(self, branch: str) -> None:
        """One that the user has checked out, or committed to, stays."""
        tip = self.tip_of(f"refs/heads/{branch}")
        if tip.commit and not tip.checkout and self.git.contains(self.base.target, tip.commit):
            self._update_branch(branch, "-d", f"refs/heads/{branch}", tip.commit)

    def _update_branch(self, branch: str, *args: str) -> None:
        # Only this run writes its tasks' branches, so a lock is that of a git that was killed.
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            (self.shared_folder / f"refs/heads/{branch}.lock").unlink()
        self.git("update-ref", *args)

    def take_commits(self, objects: Path, commits: Iterable[str]) -> None:
        """Copy these commits from a clone's objects. A fetch would write over the user's FETCH_HEAD."""
        git = self.git.with_env(GIT_ALTERNATE_OBJECT_DIRECTORIES=_quoted(objects))
        if lacking := git("rev-list", "--objects", "--no-object-names", *commits, "--not", "--all"):
            git("pack-objects", "--quiet", str(self.objects / "pack/pack"), stdin=f"{lacking}\n")

    @functools.cached_property
    def _identity(self) -> tuple[str, ...]:
        if self.git.answer("var", "GIT_COMMITTER_IDENT"):
            return ()
        return ANY_IDENTITY

    @functools.cached_property
    def _signs(self) -> bool:
        return self.git.answer("config", "--bool", "commit.gpgsign") == "true"

    def _gives_up(self, waited_s: float, limit_s: float = COMMAND_S_MAX) -> bool:
        return waited_s >= (min(_AFTER_INTERRUPT_S, limit_s) if self.interrupted.is_set() else limit_s)


def end_git_of(run_id: str) -> None:
    """A git command outlives the runplan that started it, and would race with those of a resume."""
    leftovers.kill_those_with(_MARK, run_id)


def _quoted(path: Path) -> str:
    """As an entry of a list that is parted by colons."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", str(path)) + '"'
