"""What really happened to each task, by the stubs' own account and the scenario's. No word of the engine's counts."""

import contextlib
from collections.abc import Iterator
from typing import Literal, NamedTuple

from canary.model.history import Call, History, Moment, TaskFacts

State = Literal[
    "done",
    "failed",  # Its agent failed, or its work cannot pass.
    "starved",  # A task that it depends on failed.
    "unsure",  # Either verdict would be honest.
    "working",
    "uncalled",
]


class TaskTruth(NamedTuple):
    task: TaskFacts
    state: State
    calls: list[Call]
    settled: Moment | None = None  # When its last call ended, or that of the task that starved it.

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def blocked(self) -> bool:
        return self.state in ("failed", "starved")

    @property
    def cause_in_work(self) -> bool:
        """Whether a verify command has the cause to print. It never sees the work of an agent that failed."""
        return self.task.cause_in_verify and bool(self.calls) and self.calls[-1].outcome == "success"

    @property
    def awaits_seat(self) -> bool:
        return _has_unplayed_seat(self.task, self.calls)


_remembered: dict[int, dict[str, TaskTruth]] = {}


@contextlib.contextmanager
def unchanging(history: History) -> Iterator[None]:
    """Meanwhile its fates are worked out once, however many checks ask."""
    _remembered[id(history)] = task_truths(history)
    try:
        yield
    finally:
        _remembered.pop(id(history), None)


def task_truths(history: History) -> dict[str, TaskTruth]:
    """In the scenario's order."""
    if known := _remembered.get(id(history)):
        return known
    calls: dict[str | None, list[Call]] = {task.id: [] for task in history.tasks}
    for call in history.calls:
        calls.get(call.task_id, []).append(call)
    tasks = {task.id: task for task in history.tasks}
    found: dict[str, TaskTruth] = {}
    for first in history.tasks:
        waiting = [first]
        while waiting:  # Dependencies first. The loader has refused cycles.
            if unknown := [tasks[dep] for dep in waiting[-1].deps if dep not in found]:
                waiting += unknown
            elif (task := waiting.pop()).id not in found:
                found[task.id] = _fate(history, task, calls[task.id], [found[dep] for dep in task.deps])
    return {task_id: found[task_id] for task_id in tasks}


def _fate(history: History, task: TaskFacts, calls: list[Call], deps: list[TaskTruth]) -> TaskTruth:
    if not calls:
        if not task.may_block and (failed := [dep.settled for dep in deps if dep.blocked and dep.settled]):
            return TaskTruth(task, "starved", calls, min(failed))
        excused = history.interrupted or task.may_block or any(dep.state == "unsure" for dep in deps)
        return TaskTruth(task, "unsure" if excused else "uncalled", calls)
    last = calls[-1]
    if last.ended is None:
        return TaskTruth(task, "working", calls)
    state: State = "done"
    if history.interrupted:  # What ended after our last look may not have reached the engine.
        cut_by_us = history.seen_before_acts is None or last.ended > history.seen_before_acts
    else:
        cut_by_us = bool(history.acts) and last.ended > history.acts[0].at and last.outcome == "stopped"
    if cut_by_us or task.may_block or last.outcome == "mixed" or (task.sentinel and last.outcome != "success"):
        state = "unsure"
    elif last.outcome == "failure" or (last.outcome == "stopped" and (last.hung or task.expect == "blocked")):
        state = "failed"
    elif last.outcome == "stopped":
        state = "unsure"
    elif task.expect == "blocked" and history.profile.work == "tasks":
        excused = task.untold or _has_unplayed_seat(task, calls) or any(dep.blocked for dep in deps)
        state = "unsure" if excused else "failed"
    return TaskTruth(task, state, calls, last.ended)


def _has_unplayed_seat(task: TaskFacts, calls: list[Call]) -> bool:
    return bool(set(task.scripted_seats) - {name for call in calls for name in (call.seat, call.phase)})


def every_call_failed(history: History) -> bool:
    return all(call.outcome == "failure" or (call.hung and call.outcome == "stopped") for call in history.task_calls)


def calls_to_witness(found: dict[str, TaskTruth], held: str | None) -> list[Call]:
    """Those whose transcripts a hold's look must fetch: the last of each failed task, and the held one."""
    return [truth.calls[-1] for truth in found.values() if truth.state == "failed" or truth.id == held]


def cause_planted(history: History, truth: TaskTruth) -> Moment | None:
    """From when on the engine could know the failed task's cause. None if nothing ever carried it."""
    calls = truth.calls[-1:] if history.acts else truth.calls  # An engine that we stopped may not have read the others.
    if written := [call.cause_written for call in calls if call.cause_written]:
        return min(written)
    return truth.calls[0].started if truth.cause_in_work else None
