"""Landing: the user's branch moves only forward, and only to a commit that has passed the verify commands."""

import re

from canary.runplan.core.messages import GitBusy, GitDone, GitMerged, Land
from canary.runplan.host.git.clone import Clone
from canary.runplan.host.git.command import ANY_IDENTITY, GitError
from canary.runplan.host.git.landing.fast_forward import move_branch
from canary.runplan.host.git.landing.move import LandingLock, Locked, Move
from canary.runplan.host.git.landing.undo import undo_unfinished
from canary.runplan.host.git.repository import Repository, Tip

# Git's words when a file of the user's, or a command of theirs that is under way, keeps it from moving the branch.
_USER_IS_IN_THE_WAY = re.compile("overwritten|not uptodate|untracked|resolve your|checked out at|used by worktree")
_LOCK_IS_TAKEN = re.compile(r"Unable to create '(.+\.lock)': File exists")

# The user's options are for their own merges. Here they could squash the work, drop a side, or replay a resolution.
_PLAIN_MERGE = ("pull.twohead=recursive", "rerere.enabled=false")
_PLAIN_FLAGS = ("--no-ff", "--no-commit", "--no-autostash", "--no-verify-signatures")


class Landing:
    def __init__(self, repository: Repository, landed: str) -> None:
        self._repository = repository
        self._git = repository.git
        self._base = repository.base
        self._landed = landed

    def start_point(self) -> str:
        """The branch as it is now, with what the user and other runs have put on it."""
        tip = self._tip().commit if self._follows_the_branch() else None
        return tip or self._landed

    def land(self, effect: Land, coders: Clone, verifiers: Clone) -> GitDone | GitMerged | GitBusy:
        try:
            undo_unfinished(self._repository)
            return self._land(effect, coders, verifiers)
        except Locked as locked:
            return GitBusy(effect.task_id, lock=str(locked.lock))

    def _land(self, effect: Land, coders: Clone, verifiers: Clone) -> GitDone | GitMerged | GitBusy:
        tip, verified = self._tip(), effect.merged or effect.commit
        # runplan died before it could record the landing; or the branch was verified as it stands.
        if tip.commit == verified or (effect.merged and self._git.contains(tip.commit, effect.merged)):
            return self._done(effect, verified)
        # The user may have merged the work by hand, and nothing has verified that.
        if tip.commit != effect.base_commit and self._git.contains(tip.commit, effect.commit):
            return GitMerged(effect.task_id, tip.commit, tip.commit)
        self._refuse_if_rewritten(effect, tip)
        # A merge is good only for the tip that it was made on: any other has gained or lost commits.
        if effect.merged and tip.commit == effect.merged_onto:
            return self._move_branch(effect, tip, effect.merged, coders)
        if not tip.commit or self._git.contains(effect.commit, tip.commit):
            return self._move_branch(effect, tip, effect.commit, coders)
        merged = self._merge(effect, tip.commit, verifiers)
        return GitMerged(effect.task_id, merged, tip.commit, branch_moved=tip.commit != self._base.target_commit)

    def _follows_the_branch(self) -> bool:
        """A run from a remote base has nothing to do with the local branch until its first landing."""
        return self._base.name == self._base.target_name or self._landed != self._base.commit

    def _tip(self) -> Tip:
        return self._repository.tip_of(self._base.target)

    def _refuse_if_rewritten(self, effect: Land, tip: Tip) -> None:
        name = self._base.target_name
        if effect.merged and effect.merged == effect.merged_onto:  # Only the user's merge was verified, not the work.
            raise GitError(f"{name} has lost your merge of the work while that was verified", "rewritten")
        if not self._follows_the_branch():
            return
        if not tip.commit:
            raise GitError(f"the branch {name} was renamed or deleted during the run", "checkout")
        if not self._git.contains(tip.commit, effect.base_commit):
            problem = "was rewritten during the run, and landing would bring its old commits back"
            raise GitError(f"{name} {problem}", "rewritten")

    def _merge(self, effect: Land, onto: str, verifiers: Clone) -> str:
        """Merge in the verify commands' clone, where a conflict harms nobody."""
        verifiers.make_clean(onto, submodule_sources=())
        git = verifiers.own_git.with_env(GIT_OBJECT_DIRECTORY=self._repository.objects)
        git = git.with_config(
            f"branch.{verifiers.branch}.mergeOptions=", *_PLAIN_MERGE, *ANY_IDENTITY
        )  # It asks for one.
        try:
            git("merge", *_PLAIN_FLAGS, effect.commit)
        except GitError as error:
            if git.answer("ls-files", "--unmerged"):
                raise GitError(str(error), "conflict") from None
            raise
        return self._repository.commit(git("write-tree"), [onto, effect.commit], f"Land {effect.task_id}")

    def _move_branch(self, effect: Land, tip: Tip, commit: str, coders: Clone) -> GitDone | GitBusy:
        move = Move(self._base.target, tip.commit, commit, tip.checkout, str(coders.path))
        try:
            move_branch(self._repository, move)
        except GitError as error:
            if self._tip() != tip:  # The user committed, or switched branch, at this very moment.
                return GitBusy(effect.task_id)
            if taken := _LOCK_IS_TAKEN.search(str(error)):
                return GitBusy(effect.task_id, lock=taken[1])
            if error.obstacle == "repository" and _USER_IS_IN_THE_WAY.search(str(error)):
                raise GitError(str(error), "checkout") from None
            raise
        return self._done(effect, commit)

    def _done(self, effect: Land, commit: str) -> GitDone:
        self._landed = commit
        return GitDone(effect.task_id, commit)


def undo_what_a_dead_run_left(repository: Repository) -> list[str]:
    """Call it before a run reads the checkout. Returns what the user should be told."""
    lock = LandingLock(repository.shared_folder)
    try:
        # A run that holds the lock is alive, and sees to this itself.
        if lock.try_to_take() and (undone := undo_unfinished(repository)):
            warning = "a landing had been cut short; what it had written to your checkout is undone"
            if undone.but_for:
                warning += f", but for any part of it in what you have changed since: {', '.join(undone.but_for)}"
            return [warning]
    except (GitError, OSError, Locked) as error:
        return [f"a landing was cut short, and what it wrote to your checkout cannot be undone yet: {error}"]
    finally:
        lock.release()
    return []
