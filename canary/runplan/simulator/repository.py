"""The simulator's git: a clone and a commit are each a table of files, and landing merges by file."""

from collections import Counter, deque
from collections.abc import Callable
from typing import get_args

from canary.runplan.core import messages as msg
from canary.runplan.simulator.scheduler import Scheduler, TaskDelays
from canary.spec.virtual import Trouble

Files = dict[str, str]

START = "c0"
_ASKED_AGAIN_MS_MAX = 200
_SHORT_LOCK_TRIES = 15  # The harness asks again at each tick, so this lock lasts long enough to be announced.


class Repository:
    def __init__(self, uncommitted: Files, troubles: dict[str, Trouble]) -> None:
        self._clones: dict[tuple[str, msg.CloneUser], Files] = {}  # By branch and user.
        self._set_up: dict[tuple[str, bool], str | None] = {}  # By branch and whether it is the coder's: a commit.
        self._uncommitted = uncommitted
        self._troubles = dict(troubles)
        self._commits: dict[str, Files] = {START: {}}
        self._landed = START
        self._heads: dict[str, str] = {}
        self._landings_tried = Counter[str]()

    def clear_the_way(self) -> None:
        """What a person does before they ask for a retry."""
        self._troubles = {task: one for task, one in self._troubles.items() if one not in ("stale-lock", "signer")}

    def perform(self, effect: msg.GitEffect) -> list[msg.Input]:
        match effect:
            case msg.EndLanding():
                return []
            case msg.Retire():
                self._remove_clones(effect.branch)
                return []
            case msg.SaveWork():
                return [self._save(effect)]
            case msg.Prepare():
                return [msg.GitDone(effect.task_id, self._landed)]
            case msg.CheckOut() | msg.EndSetup():
                return [self._check_out(effect)]
            case msg.Commit():
                return self._commit_work(effect)
            case msg.Land():
                return [self._land(effect)]

    def files_for(self, spawn: msg.Spawn) -> Files | None:
        return self._clones.get((spawn.branch, spawn.user))

    def _remove_clones(self, branch: str) -> None:
        for user in get_args(msg.CloneUser):
            self._clones.pop((branch, user), None)

    def _check_out(self, effect: msg.CheckOut | msg.EndSetup) -> msg.GitDone:
        """A reviewer finds the verify commands' clone set up, and a coder its own."""
        key, ready_at = (effect.branch, effect.user), self._set_up.get((effect.branch, effect.user == "coder"))
        if isinstance(effect, msg.CheckOut) and effect.keeps_files and key in self._clones:
            return msg.GitDone(effect.task_id, effect.commit)
        self._clones[key] = dict(self._commits[effect.commit])
        is_set_up = {"coder": ready_at is not None, "checks": False, "review": ready_at == effect.commit}[effect.user]
        needs_setup = isinstance(effect, msg.CheckOut) and effect.has_setup and not is_set_up
        self._set_up[effect.branch, effect.user == "coder"] = None if needs_setup else effect.commit
        return msg.GitDone(effect.task_id, effect.commit, needs_setup=needs_setup)

    def _commit_work(self, effect: msg.Commit) -> list[msg.Input]:
        task_id, trouble = effect.task_id, self._troubles.get(effect.task_id)
        if (effect.branch, "coder") not in self._clones:
            return [msg.GitRefused(task_id, f"the clone of {effect.branch} is gone", "worktree-gone")]
        if trouble == "signer":
            return [msg.GitRefused(task_id, "commit.gpgsign is on, and the signer refused", "signer")]
        if trouble == "submodule-edit":
            return [msg.GitRefused(task_id, "files in the submodule lib were changed", "other-repository")]
        if trouble == "unmerged":
            del self._troubles[task_id]  # The next agent resolves it.
            return [msg.GitRefused(task_id, "git lists notes.txt as unmerged", "half-done")]
        head = self._commit_clone(effect.branch, effect.last_commit)
        done = msg.GitDone(task_id, head, "\n".join(sorted(self._changes(effect.base_commit, head))))
        if trouble == "ignored-work":
            side_work = msg.SideWork(f"{task_id}-side", f"{effect.branch}@left", "in its stash", is_stash=True)
            return [msg.KeptAside(task_id, [side_work], ["local.cfg"], "/ignored"), done]
        return [done]

    def _commit_clone(self, branch: str, last_commit: str) -> str:
        files = self._clones[branch, "coder"]
        self._heads[branch] = last_commit if files == self._commits[last_commit] else self._commit(files)
        return self._heads[branch]

    def _save(self, effect: msg.SaveWork) -> msg.WorkSaved:
        branch = effect.branch
        if not effect.has_uncommitted_work:
            self._heads[branch] = effect.last_commit
        elif self._troubles.get(effect.task_id) == "submodule-edit":
            return msg.WorkSaved(effect.task_id, branch, has_work=True, folder="/clone")
        elif (branch, "coder") in self._clones:
            self._commit_clone(branch, effect.last_commit)
        if not effect.keeps_clone:
            self._remove_clones(branch)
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

    def outlive_runplan(self) -> None:
        """The command that a killed harness had started may still finish."""
        if self._waiting and self._delays[self._waiting[0].task_id].draw() < 0.5:
            self._repository.perform(self._waiting[0])

    def clear(self) -> None:
        self._waiting.clear()

    def _start_next(self) -> None:
        self._scheduler.after(self._delays[self._waiting[0].task_id].delay_ms(), self._finish)

    def _finish(self) -> None:
        replies = self._repository.perform(self._waiting.popleft())
        if self._waiting:
            self._start_next()
        for reply in replies:
            if isinstance(reply, msg.GitBusy):  # The harness will ask again, so the world is not at rest.
                self._scheduler.after(_ASKED_AGAIN_MS_MAX, lambda: None)
            self._post(reply)
