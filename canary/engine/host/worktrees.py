"""Carries out the core's git effects. Nothing is pushed, and nothing outside a task's own worktree is reset."""

import contextlib
import functools
import os
import threading
from pathlib import Path

from canary.engine.core import messages as msg
from canary.engine.core.settings import SETTINGS_FILE
from canary.engine.host import ignored_files, submodules
from canary.engine.host.git import Committer, GitError, answer_of, git
from canary.engine.host.landing import Landing
from canary.engine.host.repository import Base
from canary.engine.host.repository_lock import RepositoryLock
from canary.engine.host.worktree import Worktree

_LACKED_MAX = 5


class Worktrees:
    """Call it from one thread. Git's own bookkeeping of worktrees is not atomic, so other runs are kept out too."""

    def __init__(self, base: Base, run_folder: Path, landed: str, timeout_s: float) -> None:
        self.interrupted = threading.Event()
        self._base = base
        self._run_folder = run_folder
        self._committer = Committer(base.root, timeout_s, self.interrupted)
        shared = Path(base.root, git(base.root, "rev-parse", "--git-common-dir"))
        self._landing = Landing(base, landed, shared, self._committer)
        self._command_lock = RepositoryLock(shared / "runplan-command")
        self._landing_lock = RepositoryLock(shared / "runplan-landing")  # Held while a merge is checked, too.

    def path(self, branch: str) -> Path:
        return self._run_folder / "worktrees" / branch.rpartition("/")[2]

    def perform(self, effect: msg.GitEffect) -> msg.GitReply | msg.WorkSaved | None:
        if isinstance(effect, msg.EndLanding):
            self._landing_lock.release()
            return None
        worktree = Worktree(self._base, self.path(effect.branch), effect.branch, self._committer)
        if isinstance(effect, msg.Retire):
            self._retire(worktree)
            return None
        if isinstance(effect, msg.SaveWork):
            return self._save(effect, worktree)
        try:
            with self._command_lock.held(self.interrupted):
                return self._answer(effect, worktree)
        except GitError as error:
            return msg.GitRefused(effect.task_id, _encodable(str(error)), error.obstacle)
        except OSError as error:
            return msg.GitRefused(effect.task_id, _encodable(str(error)))

    def _answer(self, effect: msg.GitRequest, worktree: Worktree) -> msg.GitReply:
        match effect:
            case msg.Prepare():
                commit = self._landing.start_point()
                worktree.create(commit)
                return msg.GitDone(effect.task_id, commit)
            case msg.Restore():
                return self._restore(effect, worktree)
            case msg.Commit():
                return self._commit(effect, worktree)
            case msg.Land():
                if not self._landing_lock.try_to_take():
                    return msg.GitBusy(effect.task_id)
                return self._landing.land(effect, worktree)

    def _restore(self, effect: msg.Restore, worktree: Worktree) -> msg.GitDone:
        is_new = not worktree.path.exists()
        if is_new:  # A person removed it while the task was blocked, and all its work is committed.
            worktree.create(effect.commit, is_known=True)
        worktree.take_over()
        if effect.setup == "to-run":
            worktree.undo_setup()
        elif effect.setup == "has-run":
            worktree.made_by_setup.note()
        worktree.restore(effect.commit)
        return msg.GitDone(effect.task_id, effect.commit, is_new_worktree=is_new)

    def _commit(self, effect: msg.Commit, worktree: Worktree) -> msg.GitDone:
        worktree.take_over()
        worktree.made_by_setup.give_up(effect.files_modify)
        commit = worktree.commit(effect.base_commit, effect.message)
        # The settings come first, so that the gate sees them even where the list is cut.
        files = sorted(worktree.changed_files(effect.base_commit, commit), key=lambda name: name != SETTINGS_FILE)
        unlanded = ignored_files.work_that_will_not_land(effect, worktree, Path(self._base.root), files)
        ignored_files.copy(unlanded, worktree.path, self._run_folder / "ignored" / effect.task_id)
        lacked = [name for name in self._ignored_in_checkout if not os.path.lexists(worktree.path / name)]
        return msg.GitDone(
            effect.task_id,
            commit,
            "\n".join(files),
            ignored_work=unlanded,
            lacked=lacked[:_LACKED_MAX],
            empty_submodules=submodules.empty_in(worktree.path)[:_LACKED_MAX],
        )

    @functools.cached_property
    def _ignored_in_checkout(self) -> list[str]:
        return ignored_files.in_checkout(Path(self._base.root), self._run_folder.parent)

    def _save(self, effect: msg.SaveWork, worktree: Worktree) -> msg.WorkSaved:
        """A worktree whose work cannot be put on its branch stays as it is."""
        try:
            with self._command_lock.held(self.interrupted):
                if worktree.path.exists():
                    self._put_on_branch(effect, worktree)
        except (GitError, OSError):
            return msg.WorkSaved(effect.task_id, effect.branch, has_work=True, folder=str(worktree.path))
        changed = answer_of(self._base.root, "diff", "--name-only", f"{effect.base_commit}...{effect.branch}", "--")
        return msg.WorkSaved(effect.task_id, effect.branch, has_work=bool(changed))

    def _put_on_branch(self, effect: msg.SaveWork, worktree: Worktree) -> None:
        worktree.take_over()
        if effect.commit:
            worktree.restore(effect.commit)
        else:
            worktree.save(effect.base_commit, f"{effect.task_id}: unfinished work")
            worktree.changed_files(effect.base_commit, effect.branch)  # It refuses what only the worktree holds.
        if not effect.keeps_worktree:
            with contextlib.suppress(GitError):
                worktree.remove()

    def _retire(self, worktree: Worktree) -> None:
        """The work has landed, so what cannot be removed is only untidy."""
        if worktree.exists:
            with contextlib.suppress(GitError, OSError), self._command_lock.held(self.interrupted):
                worktree.remove()
                git(self._base.root, "update-ref", "-d", f"refs/heads/{worktree.branch}")


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
