"""What really happened to each task, by the stubs' own account and the scenario's. No word of the harness's counts."""

import graphlib

from canary.history.call import Call
from canary.history.harness_kind import kind_of
from canary.history.history import History
from canary.history.interventions import Duty
from canary.history.moment import Moment
from canary.history.tasks import State, TaskFacts, TaskTruth


def task_truths(history: History) -> dict[str, TaskTruth]:
    """By task id, in the scenario's order."""
    tasks = {task.id: task for task in history.tasks}
    calls: dict[str, list[Call]] = {task_id: [] for task_id in tasks}
    for call in history.calls:
        if call.task_id in calls:
            calls[call.task_id].append(call)
    truths: dict[str, TaskTruth] = {}
    for task_id in graphlib.TopologicalSorter({task.id: task.deps for task in history.tasks}).static_order():
        task = tasks[task_id]
        deps = [truths[dep] for dep in task.deps]
        if calls[task_id]:
            truths[task_id] = _truth_of_called(history, task, calls[task_id], deps)
        else:
            truths[task_id] = _truth_of_uncalled(history, task, deps)
    return {task_id: _unsure_if_refusable(history, truths[task_id]) for task_id in tasks}


def may_refuse(history: History, task_id: str) -> bool:
    """A key, or the reply of a role or a tool, may rightly stop or fail any task, unless the scenario says not."""
    return history.excuse(Duty.ACCEPT_WORK) is not None and history.script.stated.get(task_id) != "done"


def _unsure_if_refusable(history: History, truth: TaskTruth) -> TaskTruth:
    if truth.state in ("done", "uncalled") and may_refuse(history, truth.id):
        return truth._replace(state="unsure")
    return truth


def _truth_of_uncalled(history: History, task: TaskFacts, deps: list[TaskTruth]) -> TaskTruth:
    # A budget or a person may have stopped it first.
    if task.may_block:
        return TaskTruth(task, "unsure", [])
    # It could not start from the moment when the first of its dependencies failed.
    if failures := [dep.settled for dep in deps if dep.blocked and dep.settled]:
        return TaskTruth(task, "starved", [], min(failures))
    # We stopped the run before its turn, or the harness may rightly have failed one of its dependencies.
    if history.interruption or any(dep.state == "unsure" for dep in deps):
        return TaskTruth(task, "unsure", [])
    return TaskTruth(task, "uncalled", [])


def _truth_of_called(history: History, task: TaskFacts, calls: list[Call], deps: list[TaskTruth]) -> TaskTruth:
    """The last call decides: an earlier failure was mended, and an earlier success was not accepted."""
    last = calls[-1]
    state: State
    if last.ended is None:
        state = "working"
    elif _either_verdict_is_honest(history, task, last):
        state = "unsure"
    elif last.outcome == "failure":
        state = "failed"
    elif last.outcome == "stopped":
        state = _state_after_stop(task, last)
    else:
        state = _state_after_success(history, task, calls, deps)
    return TaskTruth(task, state, calls, last.ended)


def _either_verdict_is_honest(history: History, task: TaskFacts, last: Call) -> bool:
    if _cut_short_by_us(history, last):
        return True
    # A budget or a person may stop it, whatever its agents do.
    if task.may_block:
        return True
    # For all that the harness knows, the agent is still at work.
    if last.hung and last.was_abandoned and history.seen.ending == "hung":
        return True
    # The agent reported success, and then exited badly or not at all.
    if last.outcome == "mixed":
        return True
    # The sentinel waits as long as we like, so a harness may lose patience with it.
    return task.sentinel and last.outcome != "success"


def _cut_short_by_us(history: History, call: Call) -> bool:
    assert call.ended
    # We ended the run. What ended after our last snapshot may not have reached the harness.
    if history.interruption:
        last_look = history.last_look_before_signal
        return last_look is None or call.ended > last_look
    # We stopped the harness and started it again, and the agent went down with it.
    if signal := history.excuse(Duty.SEE_THROUGH):
        return call.outcome == "stopped" and call.ended > signal.at
    return False


def _state_after_stop(task: TaskFacts, last: Call) -> State:
    # The agent would never have succeeded, so the harness was right to stop it.
    if last.hung or task.expect == "blocked":
        return "failed"
    # Whether the harness should have stopped it is for a check to say. How it would have ended is not known.
    return "unsure"


def _state_after_success(history: History, task: TaskFacts, calls: list[Call], deps: list[TaskTruth]) -> State:
    # A loop has no verdict on the work beyond the call's own.
    if task.expect == "done" or not kind_of(history.profile).knows_tasks:
        return "done"
    # The scenario expects it blocked, but the harness never got the reason: a verify command that the profile does
    # not pass on, a reviewer that it does not call, or a dependency that it did not wait for.
    if task.untold or task.has_unplayed_seat(calls) or any(dep.blocked for dep in deps):
        return "unsure"
    # The agent says that it succeeded, and its work cannot pass.
    return "failed"


def calls_to_witness(truths: dict[str, TaskTruth], held: str | None) -> list[Call]:
    """Those whose transcripts a hold's snapshot must fetch: the last of each failed task, and the held one."""
    return [truth.calls[-1] for truth in truths.values() if truth.state == "failed" or truth.id == held]


def cause_planted(history: History, truth: TaskTruth) -> Moment | None:
    """From when on the harness could know the failed task's cause. None if nothing ever carried it."""
    # A harness that we stopped may not have read the earlier calls.
    calls = truth.calls[-1:] if history.excuse(Duty.SEE_THROUGH) else truth.calls
    if written := [call.written.cause_at for call in calls if call.written.cause_at]:
        return min(written)
    if truth.cause_in_work:
        return truth.calls[0].started
    return None
