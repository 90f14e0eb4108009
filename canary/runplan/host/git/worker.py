"""Carries out the core's git effects. Nothing is pushed, and nothing outside a task's own clones is reset."""

import contextlib
import functools
import os
from collections.abc import Callable
from pathlib import Path

from canary.runplan.core import messages as msg
from canary.runplan.core.inputs.settings import SETTINGS_FILE
from canary.runplan.core.text import encodable
from canary.runplan.host import env_files
from canary.runplan.host.environment.variables import Environment
from canary.runplan.host.git import submodules
from canary.runplan.host.git.clone import Clone, Clones
from canary.runplan.host.git.command import GitError, obstacle_of
from canary.runplan.host.git.landing.merge_or_move import Landing
from canary.runplan.host.git.landing.move import LandingLock
from canary.runplan.host.git.task_branches import TaskBranches
from canary.runplan.host.git.work import agents_work, ignored_files, reviewers_edits, side_work, unlandable

_LACKED_MAX = 5

Post = Callable[[msg.Input], None]


class GitWorker:
    """Call it from one thread."""

    def __init__(self, clones: Clones, landed: str, run_folder: Path) -> None:
        self.clones = clones
        self._repository = clones.repository
        self.environment = Environment(self._repository.git)
        self._run_folder = run_folder
        self._branches = TaskBranches(self._repository, run_folder)
        self._landing = Landing(self._repository, landed)
        self._landing_lock = LandingLock(self._repository.shared_folder)  # Held while a merge is verified, too.

    def perform(self, effect: msg.GitEffect, post: Post) -> None:
        if isinstance(effect, msg.EndLanding):
            self._landing_lock.release()
            return
        coders, verifiers = self.clones.of(effect.branch, "coder"), self.clones.of(effect.branch, "checks")
        if isinstance(effect, msg.Retire):
            self._retire(coders, verifiers)
        elif isinstance(effect, msg.SaveWork):
            post(self._save(effect, coders, verifiers, post))
        else:
            post(self._reply_to(effect, coders, verifiers, post))

    def _reply_to(self, effect: msg.GitRequest, coders: Clone, verifiers: Clone, post: Post) -> msg.GitReply:
        try:
            reviewers_edits.keep(effect.task_id, verifiers, post)
            match effect:
                case msg.Prepare():
                    return msg.GitDone(effect.task_id, self._landing.start_point())
                case msg.CheckOut():
                    return self._check_out(effect)
                case msg.EndSetup():
                    return self._end_setup(effect)
                case msg.Commit():
                    return self._commit(effect, coders, post)
                case msg.Land():
                    if not self._landing_lock.try_to_take():
                        return msg.GitBusy(effect.task_id)
                    return self._landing.land(effect, coders, verifiers)
        except (GitError, OSError) as error:
            return msg.GitRefused(effect.task_id, encodable(str(error)), obstacle_of(error))

    def _check_out(self, effect: msg.CheckOut) -> msg.GitDone:
        clone, sources = self.clones.of(effect.branch, effect.user), self._submodule_sources(effect.branch)
        clone.take_over(effect.commit)
        if effect.keeps_files and clone.path.exists():
            return self._ready(effect, clone)
        if effect.user == "coder" and clone.ready_at:
            clone.put_back(effect.commit, sources)
            return self._ready(effect, clone)
        if effect.user == "review" and clone.ready_at == effect.commit:
            return self._end_setup(effect)  # To a reviewer, what verify commands left is as what `setup` made.
        clone.make_clean(effect.commit, sources)
        if effect.user == "coder":  # The clone's objects are the user's, which `git gc` keeps only for a branch.
            self._branches.move(clone.branch, effect.commit)
        if effect.has_setup:
            self.environment.provide(clone)
            return msg.GitDone(effect.task_id, effect.commit, needs_setup=True)
        return self._ready(effect, clone)

    def _end_setup(self, effect: msg.CheckOut | msg.EndSetup) -> msg.GitDone:
        clone = self.clones.of(effect.branch, effect.user)
        clone.take_over(effect.commit)
        clone.put_back(effect.commit, self._submodule_sources(effect.branch))
        clone.made_by_setup.note()
        return self._ready(effect, clone)

    def _ready(self, effect: msg.CheckOut | msg.EndSetup, clone: Clone) -> msg.GitDone:
        self.environment.provide(clone)
        clone.mark_ready(effect.commit)
        if effect.user == "review":
            reviewers_edits.expect(clone, effect.commit)
        variables = env_files.variables_in(clone.path, clone.made_by_setup.names())
        variables += env_files.variables_at_top_of(self._repository.root)
        return msg.GitDone(effect.task_id, effect.commit, variables=variables)

    def _submodule_sources(self, branch: str) -> list[Path]:
        return [self._repository.root, self.clones.of(branch, "coder").path]

    def _commit(self, effect: msg.Commit, clone: Clone, post: Post) -> msg.GitDone:
        clone.made_by_setup.give_up(effect.files_modify)
        work = agents_work.read(clone, effect.base_commit, effect.last_commit)
        if effect.must_have_changed and not self._is_new(work, effect.last_commit):
            tips = [tip for tip in side_work.find(clone, effect.base_commit) if tip.commit not in effect.named]
            if side_work.bring_back(clone, tips, effect.last_commit):
                work = agents_work.read(clone, effect.base_commit, effect.last_commit)
        commit = work.commit or self._repository.commit(work.tree, work.parents, effect.message)
        changed = self._put_on_branch(clone, effect.base_commit, commit)
        post(self._keep_the_rest(effect.task_id, clone, effect.base_commit, work))
        lacked = [name for name in self._ignored_in_checkout if not os.path.lexists(clone.path / name)]
        # The settings come first, so that project-wide verify sees them even where the list is cut.
        files = sorted(changed, key=lambda name: name != SETTINGS_FILE)
        return msg.GitDone(
            effect.task_id,
            commit,
            "\n".join(files),
            lacked=lacked[:_LACKED_MAX],
            empty_submodules=submodules.empty_in(clone.runplans_git)[:_LACKED_MAX],
        )

    def _is_new(self, work: agents_work.Work, last_commit: str) -> bool:
        """An agent may end with a look at an older commit, or at the user's branch."""
        if work.commit is None:
            return True
        known = (last_commit, self._repository.base.target)
        return bool(self._repository.git("rev-list", "--ignore-missing", "-1", work.commit, "--not", *known, "--"))

    def _put_on_branch(self, clone: Clone, base_commit: str, commit: str) -> list[str]:
        """Returns the files that landing it would change."""
        changes = self._repository.git.changes(f"{base_commit}...{commit}")
        unlandable.refuse_what_only_the_clone_has(clone, changes)
        self._branches.move(clone.branch, commit)
        return [change.path for change in changes]

    def _keep_the_rest(self, task_id: str, clone: Clone, base_commit: str, work: agents_work.Work) -> msg.KeptAside:
        """After this, nothing of the agent's is lost with its clone."""
        # A stash may hold untracked files beside its tree.
        tips = [tip for tip in side_work.find(clone, base_commit) if tip.stash or tip.tree != work.tree]
        copies = self._run_folder / "ignored" / clone.path.name  # Each start of a task has its own.
        return msg.KeptAside(task_id, side_work.keep(clone, tips), ignored_files.keep(clone, copies), str(copies))

    @functools.cached_property
    def _ignored_in_checkout(self) -> list[str]:
        return ignored_files.in_checkout(self._repository.git, self._run_folder.parent)

    def _save(self, effect: msg.SaveWork, coders: Clone, verifiers: Clone, post: Post) -> msg.WorkSaved:
        """A clone whose work cannot be put on its branch stays as it is."""
        with contextlib.suppress(GitError, OSError):
            reviewers_edits.keep(effect.task_id, verifiers, post)
            verifiers.remove()
        try:
            if not effect.has_uncommitted_work:
                self._branches.move(coders.branch, effect.last_commit)
            elif coders.path.exists():
                self._save_unfinished(effect, coders, post)
            if not effect.keeps_clone:
                coders.remove()
        except (GitError, OSError):
            if effect.has_uncommitted_work:
                return msg.WorkSaved(effect.task_id, effect.branch, has_work=True, folder=str(coders.path))
        changed = self._repository.git.answer("diff", "--name-only", f"{effect.base_commit}...{effect.branch}", "--")
        return msg.WorkSaved(effect.task_id, effect.branch, has_work=bool(changed))

    def _save_unfinished(self, effect: msg.SaveWork, clone: Clone, post: Post) -> None:
        """It asks no signer, since that may be what blocked the task."""
        work = agents_work.read(clone, effect.base_commit, effect.last_commit)
        message = f"{effect.task_id}: unfinished work\n\nSaved by runplan, unsigned and unverified."
        commit = work.commit or self._repository.commit_unsigned(work.tree, work.parents, message)
        self._put_on_branch(clone, effect.base_commit, commit)
        post(self._keep_the_rest(effect.task_id, clone, effect.base_commit, work))

    def _retire(self, coders: Clone, verifiers: Clone) -> None:
        """The work has landed, so what cannot be removed is only untidy."""
        with contextlib.suppress(GitError, OSError):
            if coders.path.exists() or verifiers.path.exists():  # A resume asks again for each task that is done.
                self._repository.delete_landed_branch(coders.branch)
            coders.remove()
            verifiers.remove()
