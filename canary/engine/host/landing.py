"""Landing: the user's branch moves only forward, and only to a commit that has passed the checks.

It moves by a fast-forward, which git itself refuses where it would touch uncommitted files.
"""

import re
from pathlib import Path
from typing import NamedTuple

from canary.engine.core.messages import GitBusy, GitDone, GitMerged, Land
from canary.engine.host.checkout import PLAIN_FLAGS, PLAIN_MERGE, fast_forward
from canary.engine.host.git import Committer, GitError, answer_of, contains, git, git_folder_of
from canary.engine.host.repository import Base
from canary.engine.host.worktree import Worktree

# Git's words when a file of the user's, or a command of theirs that is under way, keeps it from moving the branch.
_USER_IS_IN_THE_WAY = re.compile("overwritten|untracked|not concluded|unmerged|checked out at|used by worktree")


class Tip(NamedTuple):
    commit: str  # Empty if a remote base has no local branch yet.
    checkout: str  # Empty if the branch is checked out nowhere.


class Landing:
    def __init__(self, base: Base, landed: str, shared_git_folder: Path, committer: Committer) -> None:
        self._base = base
        self._landed = landed
        self._shared_git_folder = shared_git_folder
        self._committer = committer

    def start_point(self) -> str:
        """The branch as it is now, with what the user and other runs have put on it."""
        tip = self._tip().commit if self._follows_the_branch() else None
        return tip or self._landed

    def land(self, effect: Land, worktree: Worktree) -> GitDone | GitMerged | GitBusy:
        root, tip = self._base.root, self._tip()
        checked = effect.merged or effect.commit
        # It has landed already: the engine died before it could record that, or the user merged it by hand.
        if tip.commit and contains(root, tip.commit, checked):
            return self._done(effect, checked)
        self._refuse_if_rewritten(effect, tip)
        # A merge is good only for the tip that it was made on: any other has gained or lost commits.
        if effect.merged and tip.commit == effect.merged_onto:
            return self._move_branch(effect, tip, effect.merged, worktree)
        if not tip.commit or contains(root, effect.commit, tip.commit):
            return self._move_branch(effect, tip, effect.commit, worktree)
        merged = self._merge(effect, tip.commit, worktree)
        return GitMerged(effect.task_id, merged, tip.commit, branch_moved=tip.commit != self._base.target_commit)

    def _follows_the_branch(self) -> bool:
        """A run from a remote base has nothing to do with the local branch until its first landing."""
        return self._base.name == self._base.target_name or self._landed != self._base.commit

    def _tip(self) -> Tip:
        listed = git(self._base.root, "for-each-ref", "--format=%(objectname) %(worktreepath)", self._base.target)
        commit, _, checkout = listed.partition(" ")
        return Tip(commit, checkout)

    def _refuse_if_rewritten(self, effect: Land, tip: Tip) -> None:
        if not tip.commit or not self._follows_the_branch():
            return
        if not contains(self._base.root, tip.commit, effect.base_commit):
            problem = "was rewritten during the run, and landing would bring its old commits back"
            raise GitError(f"{self._base.target_name} {problem}", "rewritten")

    def _merge(self, effect: Land, onto: str, worktree: Worktree) -> str:
        """Merge in the task's own worktree, where a conflict harms nobody."""
        worktree.take_over()
        worktree.restore(effect.commit)
        git(worktree.path, "checkout", "--quiet", "--force", "--detach", onto)
        merge = ("merge", "--ff", "--no-edit", *PLAIN_FLAGS, "--message", f"Land {effect.task_id}", effect.commit)
        try:
            self._committer.run(worktree.path, *merge, config=PLAIN_MERGE)
        except GitError as error:
            if answer_of(worktree.path, "ls-files", "--unmerged"):
                raise GitError(str(error), "conflict") from None
            raise
        return git(worktree.path, "rev-parse", "HEAD")

    def _move_branch(self, effect: Land, tip: Tip, commit: str, worktree: Worktree) -> GitDone | GitBusy:
        if lock := self._lock_in_the_way(tip):
            return GitBusy(effect.task_id, lock=str(lock))
        try:
            if tip.checkout:
                fast_forward(Path(tip.checkout), self._base.target_name, tip.commit, commit, worktree.path)
            else:
                self._move_idle_branch(tip, commit)
        except GitError as error:
            if self._tip() != tip:  # The user committed, or switched branch, at this very moment.
                return GitBusy(effect.task_id)
            if ".lock" in str(error) and "File exists" in str(error):
                return GitBusy(effect.task_id, lock=str(self._lock_in_the_way(tip) or "a lock file"))
            if _USER_IS_IN_THE_WAY.search(str(error)):
                raise GitError(str(error), "checkout") from None
            raise
        return self._done(effect, commit)

    def _done(self, effect: Land, commit: str) -> GitDone:
        self._landed = commit
        return GitDone(effect.task_id, commit)

    def _lock_in_the_way(self, tip: Tip) -> Path | None:
        """Git changes the checkout's files before it locks the branch, so that lock must be looked for first."""
        locks = [self._shared_git_folder / f"{self._base.target}.lock"]
        if tip.checkout:
            locks += [git_folder_of(Path(tip.checkout)) / name for name in ("index.lock", "HEAD.lock")]
        return next((lock for lock in locks if lock.exists()), None)

    def _move_idle_branch(self, tip: Tip, commit: str) -> None:
        if tip.commit:  # This moves nothing. Unlike update-ref, it refuses a branch that is being rebased or bisected.
            git(self._base.root, "branch", "--force", "--no-track", self._base.target_name, self._base.target)
        git(self._base.root, "update-ref", "-m", "runplan: land", self._base.target, commit, tip.commit)
