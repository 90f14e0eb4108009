"""The one place that turns a run into its status, its banner and its exit code.

Success is asserted from evidence: every task is done and the run recorded its own end. Anything less is not success.
"""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from canary.engine.core import events as ev
from canary.engine.core import usage_limits
from canary.engine.core.errors import NextAction
from canary.engine.core.state import Run, Status, TaskState
from canary.engine.core.text import dollars

RunStatus = Literal["running", "success", "partial", "failed"]

_NAMED_MAX = 20


class TaskOutcome(Struct, frozen=True, rename="camel"):
    id: str
    status: Status
    failure_class: str | None = None
    cause: str | None = None
    log_path: str | None = None
    log_tail: str | None = None
    log_tail_cut: bool = False
    next_actions: list[NextAction] = field(default_factory=list, name="next_actions")
    spent_usd: float | None = None
    waits_for: str | None = None


class Settlement(Struct, frozen=True, rename="camel"):
    run_id: str | None
    status: RunStatus
    exit_code: int
    summary: str
    tasks: list[TaskOutcome]
    next_actions: list[NextAction] = field(default_factory=list, name="next_actions")
    version: int = 1
    spent_usd: float | None = None

    @property
    def banner(self) -> str:
        return banner(self.run_id, self.status, self.summary)


def banner(run_id: str | None, status: str | None, summary: str | None) -> str:
    return f"run {run_id} {status}: {summary}"


def settle(run: Run, *, alive: bool = False, ending: bool = False, resume: NextAction | None = None) -> Settlement:
    """`alive`: an engine still writes this journal. `ending`: it is about to record the end."""
    ended = run.finished or ending
    died = not ended and not alive
    tasks = [_with_spend_and_wait(_outcome(task, died, resume), task, died) for task in run.tasks.values()]
    status: RunStatus = "failed"
    if ended:
        status = _final_status(run, tasks)
    elif alive:
        status = "running"
    exit_code = 0 if status in ("success", "running") else 1
    next_actions = []
    if status == "running":
        next_actions = _open_questions(run)
    elif resume and (died or run.stops_early):
        next_actions = [resume]
    return Settlement(
        run.id, status, exit_code, _summary(run, tasks, died), tasks, next_actions, spent_usd=_spent_usd(run)
    )


def _final_status(run: Run, tasks: list[TaskOutcome]) -> RunStatus:
    """A run that ended by itself is a success if every task is done, and partial if the others are all blocked."""
    statuses = {task.status for task in tasks}
    if run.interrupted:
        return "failed"
    if statuses == {"done"}:
        return "success"
    if statuses == {"done", "blocked"}:
        return "partial"
    return "failed"


def _summary(run: Run, tasks: list[TaskOutcome], died: bool) -> str:
    done = sum(task.status == "done" for task in tasks)
    summary = f"{done} of {len(tasks)} tasks done"
    if blocked := [task.id for task in tasks if task.status == "blocked"]:
        more = f" and {len(blocked) - _NAMED_MAX} more" if len(blocked) > _NAMED_MAX else ""
        summary += f"; blocked: {', '.join(blocked[:_NAMED_MAX])}{more}"
    if died:
        summary += "; the engine died before the run ended"
    elif run.interrupted:
        summary += f"; interrupted by {run.interrupted}"
    for limit in run.usage_limits.values():
        summary += f"; stopped at {usage_limits.described(limit)}"
    if spent_usd := _spent_usd(run):
        summary += f"; spent {dollars(spent_usd)}"
    return summary


def _spent_usd(run: Run) -> float | None:
    """None if no agent reported a cost."""
    return round(sum(task.spent_usd for task in run.tasks.values()), 6) or None


def _with_spend_and_wait(outcome: TaskOutcome, task: TaskState, died: bool) -> TaskOutcome:
    waits_for = task.waits_for
    if task.approval and task.approval.status == "pending":
        waits_for = f"a person: {task.approval.request.question}"
    if died or outcome.status in ("done", "blocked"):
        waits_for = None
    return replace(outcome, spent_usd=round(task.spent_usd, 6) or None, waits_for=waits_for)


def _actions_for_blocked(task: TaskState, block: ev.TaskQuarantined) -> list[NextAction]:
    kept = task.kept
    if kept is None or any(action.command == kept.command for action in block.next_actions):
        return block.next_actions
    how = "Or see its work, which stays in its worktree." if kept.folder else "Or take its work as it is, unchecked."
    return [*block.next_actions, NextAction(how, kept.command)]


def _open_questions(run: Run) -> list[NextAction]:
    waiting = (approval.request for approval in run.approvals.values() if approval.status == "pending")
    return [NextAction(f"Answer task {ask.task_id}: {ask.question}", ask.command) for ask in waiting]


def _outcome(task: TaskState, died: bool, resume: NextAction | None) -> TaskOutcome:
    if block := task.block:
        tail, cut = block.log_tail, block.log_tail_cut
        actions = _actions_for_blocked(task, block)
        return TaskOutcome(task.id, "blocked", block.failure_class, block.cause, block.log_path, tail, cut, actions)
    if died and task.status == "running":
        log_path = task.open_attempt.log_path if task.open_attempt else None
        actions = [resume] if resume else []
        return TaskOutcome(task.id, "blocked", "interrupted", "the engine died", log_path, next_actions=actions)
    return TaskOutcome(task.id, task.status)
