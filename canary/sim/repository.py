"""The simulator's git: a worktree and a commit are each a table of files, and landing merges by file."""

from collections import Counter, deque
from collections.abc import Callable

from canary.engine.core import messages as msg
from canary.model.virtual import Trouble
from canary.sim.scheduler import Scheduler, TaskDelays

Files = dict[str, str]

START = "c0"
_ASKED_AGAIN_MS_MAX = 200
_SHORT_LOCK_TRIES = 15  # The engine asks again at each tick, so this lock lasts long enough to be announced.


class Repository:
    def __init__(self, uncommitted: Files, troubles: dict[str, Trouble]) -> None:
        self.worktrees: dict[str, Files] = {}
        self._uncommitted = uncommitted
        self._troubles = dict(troubles)
        self._commits: dict[str, Files] = {START: {}}
        self._landed = START
        self._heads: dict[str, str] = {}
        self._landings_tried = Counter[str]()

    def clear_the_way(self) -> None:
        """What a person does before they ask for a retry."""
        self._troubles = {task: one for task, one in self._troubles.items() if one not in ("stale-lock", "signer")}

    def perform(self, effect: msg.GitEffect) -> msg.Input | None:
        if isinstance(effect, msg.EndLanding):
            return None
        if isinstance(effect, msg.Retire):
            self.worktrees.pop(effect.branch, None)
            return None
        if isinstance(effect, msg.SaveWork):
            return self._save(effect)
        if isinstance(effect, msg.Prepare):
            return self._check_out(effect, self._landed)
        if isinstance(effect, msg.Restore):
            return self._check_out(effect, effect.commit)
        if effect.branch not in self.worktrees:
            return msg.GitRefused(effect.task_id, f"{effect.branch} is no longer a git worktree", "worktree-gone")
        return self._land(effect) if isinstance(effect, msg.Land) else self._commit_work(effect)

    def _check_out(self, effect: msg.Prepare | msg.Restore, commit: str) -> msg.GitDone:
        self.worktrees[effect.branch] = dict(self._commits[commit])
        self._heads[effect.branch] = commit
        return msg.GitDone(effect.task_id, commit)

    def _commit_work(self, effect: msg.Commit) -> msg.GitDone | msg.GitRefused:
        task_id, trouble = effect.task_id, self._troubles.get(effect.task_id)
        if trouble == "signer":
            return msg.GitRefused(task_id, "commit.gpgsign is on, and the signer refused", "signer")
        if trouble == "submodule-edit":
            return msg.GitRefused(task_id, "files in the submodule lib were changed", "other-repository")
        if trouble == "unmerged":
            del self._troubles[task_id]  # The next agent resolves it.
            return msg.GitRefused(task_id, "git lists notes.txt as unmerged", "half-done")
        head = self._commit_worktree(effect.branch)
        changed = "\n".join(sorted(self._changes(effect.base_commit, head)))
        return msg.GitDone(task_id, head, changed, ignored_work=["local.cfg"] if trouble == "ignored-work" else [])

    def _commit_worktree(self, branch: str) -> str:
        if self.worktrees[branch] != self._commits[self._heads[branch]]:
            self._heads[branch] = self._commit(self.worktrees[branch])
        return self._heads[branch]

    def _save(self, effect: msg.SaveWork) -> msg.WorkSaved:
        branch = effect.branch
        if self._troubles.get(effect.task_id) == "submodule-edit" and not effect.commit:
            return msg.WorkSaved(effect.task_id, branch, has_work=True, folder="/worktree")
        if branch in self.worktrees:
            self._heads[branch] = effect.commit or self._commit_worktree(branch)
        if not effect.keeps_worktree:
            self.worktrees.pop(branch, None)
        has_work = bool(self._changes(effect.base_commit, self._heads[branch]))
        return msg.WorkSaved(effect.task_id, branch, has_work)

    def _land(self, effect: msg.Land) -> msg.GitReply:
        task_id, checked = effect.task_id, effect.merged or effect.commit
        if self._landed == checked:
            return msg.GitDone(task_id, checked)
        if self._landed != (effect.merged_onto or effect.base_commit):
            return self._merge(effect)
        if self._is_locked(task_id):
            return msg.GitBusy(task_id, ".git/index.lock")
        for path in self._changes(self._landed, checked):
            if path in self._uncommitted:
                return msg.GitRefused(task_id, f"error: the merge would overwrite {path}\nAborting", "checkout")
        self._landed = checked
        return msg.GitDone(task_id, checked)

    def _is_locked(self, task_id: str) -> bool:
        self._landings_tried[task_id] += 1
        trouble = self._troubles.get(task_id)
        if trouble == "short-lock":
            return self._landings_tried[task_id] <= _SHORT_LOCK_TRIES
        return trouble == "stale-lock"

    def _merge(self, effect: msg.Land) -> msg.GitMerged | msg.GitRefused:
        base, landed = self._commits[effect.base_commit], self._commits[self._landed]
        changes = self._changes(effect.base_commit, effect.commit)
        for path, text in changes.items():
            if landed.get(path) not in (text, base.get(path)):
                return msg.GitRefused(effect.task_id, f"CONFLICT (content): Merge conflict in {path}", "conflict")
        return msg.GitMerged(effect.task_id, self._commit(landed | changes), self._landed)

    def _commit(self, files: Files) -> str:
        name = f"c{len(self._commits)}"
        self._commits[name] = dict(files)
        return name

    def _changes(self, old: str, new: str) -> Files:
        before = self._commits[old]
        return {path: text for path, text in self._commits[new].items() if before.get(path) != text}


class GitQueue:
    """One command at a time, as in the host."""

    def __init__(
        self,
        repository: Repository,
        scheduler: Scheduler,
        delays: dict[str, TaskDelays],
        post: Callable[[msg.Input], None],
    ):
        self._repository = repository
        self._scheduler = scheduler
        self._delays = delays
        self._post = post
        self._waiting: deque[msg.GitEffect] = deque()

    def submit(self, effect: msg.GitEffect) -> None:
        self._waiting.append(effect)
        if len(self._waiting) == 1:
            self._start_next()

    def outlive_engine(self) -> None:
        """The command that a killed engine had started may still finish."""
        if self._waiting and self._delays[self._waiting[0].task_id].draw() < 0.5:
            self._repository.perform(self._waiting[0])

    def clear(self) -> None:
        self._waiting.clear()

    def _start_next(self) -> None:
        self._scheduler.after(self._delays[self._waiting[0].task_id].delay_ms(), self._finish)

    def _finish(self) -> None:
        reply = self._repository.perform(self._waiting.popleft())
        if self._waiting:
            self._start_next()
        if isinstance(reply, msg.GitBusy):  # The engine will ask again, so the world is not at rest.
            self._scheduler.after(_ASKED_AGAIN_MS_MAX, lambda: None)
        if reply:
            self._post(reply)
