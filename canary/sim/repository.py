"""The simulator's git: a worktree and a commit are each a table of files, and landing merges by file."""

from collections import deque
from collections.abc import Callable

from canary.engine.core.messages import Commit, GitDone, GitRefused, Input, Land, Prepare, Retire
from canary.sim.scheduler import Scheduler, TaskDelays

Files = dict[str, str]

START = "c0"


class Repository:
    def __init__(self, uncommitted: Files) -> None:
        self.worktrees: dict[str, Files] = {}
        self._uncommitted = uncommitted
        self._commits: dict[str, Files] = {START: {}}
        self._landed = START
        self._bases: dict[str, str] = {}
        self._heads: dict[str, str] = {}

    def perform(self, effect: Prepare | Commit | Land | Retire) -> GitDone | GitRefused | None:
        branch = effect.branch
        if isinstance(effect, Retire):
            self.worktrees.pop(branch, None)
            return None
        if isinstance(effect, Prepare):
            self.worktrees[branch] = dict(self._commits[self._landed])
            self._bases[branch] = self._heads[branch] = self._landed
            return GitDone(effect.task_id, self._landed)
        if branch not in self.worktrees:
            return GitRefused(effect.task_id, f"{branch} is no longer a git worktree")
        if isinstance(effect, Land):
            return self._land(effect)
        if self.worktrees[branch] != self._commits[self._heads[branch]]:
            self._heads[branch] = self._commit(self.worktrees[branch])
        changed = self._changes(effect.base_commit, self._heads[branch])
        return GitDone(effect.task_id, self._heads[branch], "\n".join(sorted(changed)))

    def _land(self, effect: Land) -> GitDone | GitRefused:
        base, landed = self._bases[effect.branch], self._commits[self._landed]
        changes = self._changes(base, effect.commit)
        for path, text in changes.items():
            if path in self._uncommitted:
                return GitRefused(effect.task_id, f"error: the merge would overwrite {path}\nAborting")
            if landed.get(path) not in (text, self._commits[base].get(path)):
                return GitRefused(effect.task_id, f"CONFLICT (content): Merge conflict in {path}")
        self._landed = self._commit(landed | changes)
        return GitDone(effect.task_id, self._landed)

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
        self, repository: Repository, scheduler: Scheduler, delays: dict[str, TaskDelays], post: Callable[[Input], None]
    ):
        self._repository = repository
        self._scheduler = scheduler
        self._delays = delays
        self._post = post
        self._waiting: deque[Prepare | Commit | Land | Retire] = deque()

    def submit(self, effect: Prepare | Commit | Land | Retire) -> None:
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
        if reply:
            self._post(reply)
