"""The one place that turns a run into its status, its banner and its exit code.

Success is asserted from evidence: every task is done and the run recorded its own end. Anything less is not success.
"""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from canary.runplan.core import usage_limits
from canary.runplan.core.errors import NextAction
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.state import Run, Status, TaskState
from canary.runplan.core.text import Tail, dollars, first_of

RunStatus = Literal["running", "success", "partial", "failed"]

STILL_WORKING = "its agents may still be working and spending: they outlived runplan, and nothing records it"

_NAMED_MAX = 20


class LogEnd(Struct, frozen=True):
    path: str
    tail: Tail


class Leftovers(Struct, frozen=True):
    """What a runplan process that died has left outside its journal."""

    log_ends: dict[str, LogEnd]  # By task: the last log that runplan wrote for it.
    stop: NextAction | None  # How to end the processes that live on, if any do.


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
    approval_closed: str | None = None  # Why its last question to a person can no longer be approved.


class Settlement(Struct, frozen=True, rename="camel"):
    run_id: str | None
    status: RunStatus
    exit_code: int
    summary: str
    tasks: list[TaskOutcome]
    next_actions: list[NextAction] = field(default_factory=list, name="next_actions")
    version: int = 1
    spent_usd: float | None = None
    warning: str | None = None

    @property
    def banner(self) -> str:
        return banner(self.run_id, self.status, self.summary)


def banner(run_id: str | None, status: str | None, summary: str | None) -> str:
    return f"run {run_id} {status}: {summary}"


def has_died(run: Run, alive: bool) -> bool:
    return not run.finished and not alive


def settle(
    run: Run,
    *,
    alive: bool = False,
    ending: bool = False,
    resume: NextAction | None = None,
    leftovers: Leftovers | None = None,
) -> Settlement:
    """`alive`: a runplan process still writes this journal. `ending`: it is about to record the end."""
    ended = run.finished or ending
    died = has_died(run, alive) and not ending
    log_ends = leftovers.log_ends if leftovers else {}
    tasks = [
        _with_spend_and_wait(_outcome(task, died, resume, log_ends.get(task.id)), task, died)
        for task in run.tasks.values()
    ]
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
    warning = None
    if leftovers and leftovers.stop:
        warning = STILL_WORKING
        next_actions = [
            NextAction(f"{one.description} That ends its agents first.", one.command) for one in next_actions
        ]
        next_actions.append(leftovers.stop)
    summary, spent_usd = summarise(run, tasks, died), _spent_usd(run)
    return Settlement(run.id, status, exit_code, summary, tasks, next_actions, spent_usd=spent_usd, warning=warning)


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


def summarise(run: Run, tasks: list[TaskOutcome], died: bool) -> str:
    done = sum(task.status == "done" for task in tasks)
    summary = f"{done} of {len(tasks)} tasks done"
    if blocked := [task.id for task in tasks if task.status == "blocked"]:
        summary += f"; blocked: {first_of(blocked, _NAMED_MAX)}"
    if died:
        summary += "; runplan died before the run ended"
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
    closed = task.approval.reason if task.approval and outcome.status != "done" else None
    return replace(outcome, spent_usd=round(task.spent_usd, 6) or None, waits_for=waits_for, approval_closed=closed)


def _actions_for_blocked(task: TaskState, block: ev.TaskQuarantined) -> list[NextAction]:
    kept = task.kept
    if kept is None or any(action.command == kept.command for action in block.next_actions):
        return block.next_actions
    how = "Or see its work, which stays in its clone." if kept.folder else "Or take its work as it is, unverified."
    return [*block.next_actions, NextAction(how, kept.command)]


def _open_questions(run: Run) -> list[NextAction]:
    waiting = (approval.request for approval in run.approvals.values() if approval.status == "pending")
    return [NextAction(f"Answer task {ask.task_id}: {ask.question}", ask.command) for ask in waiting]


def _outcome(task: TaskState, died: bool, resume: NextAction | None, log_end: LogEnd | None) -> TaskOutcome:
    if block := task.block:
        tail, cut = block.log_tail, block.log_tail_cut
        actions = _actions_for_blocked(task, block)
        return TaskOutcome(task.id, "blocked", block.failure_class, block.cause, block.log_path, tail, cut, actions)
    if died and task.status == "running":
        log_path = task.open_attempt.log_path if task.open_attempt else None
        tail, cut = None, False
        if log_end:
            log_path, (tail, cut) = log_end.path, log_end.tail.last_line()
        actions = [resume] if resume else []
        return TaskOutcome(task.id, "blocked", "interrupted", "runplan died", log_path, tail, cut, actions)
    return TaskOutcome(task.id, task.status)
