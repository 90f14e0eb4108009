"""The board: what the /plans page shows, as a card for each task, so that only those that changed need be sent."""

from typing import Literal

import msgspec
from msgspec.structs import replace

from canary.runplan.core.approvals import EXPIRED
from canary.runplan.core.errors import NextAction
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.state import Approval, Run, TaskState
from canary.runplan.core.settlement import Leftovers, RunStatus, Settlement, TaskOutcome, has_died, settle, summarise
from canary.runplan.core.text import dollars
from canary.runplan.core.views.projections import Attempt, Segment, View, total

# A status as a person would say it: a run that they stopped has not failed, and one that waits for them does no work.
RunState = RunStatus | Literal["waiting", "stopping", "stopped"]

_TAIL_LINES, _TAIL_CHARS = 8, 900
_NOTES_MAX = 200


def board(
    view: View,
    since: int,
    alive: bool,
    now_ms: int,
    resume: NextAction | None,
    sent: dict[str, TaskOutcome] | None = None,
    leftovers: Leftovers | None = None,
) -> dict[str, object]:
    """`since` is the view's `version` at the last board; -1 gives every card.

    `sent` is kept up to date with each task's outcome as the viewer has it: a record about the run or about another
    task can change an outcome too.
    """
    sent = {} if sent is None else sent
    settlement = settle(view.run, alive=alive, resume=resume, leftovers=leftovers)
    run = {
        **headline(view.run, settlement, alive),
        "status": settlement.status,
        "next_actions": settlement.next_actions,
        "startedAt": view.started_at,
        "spanMs": view.span_ms,
        "downMs": view.down_ms,
        "resume": resume,
        "hasDied": has_died(view.run, alive),
        "cost": dollars(settlement.spent_usd or 0.0) if view.has_cost else None,
        "capabilities": view.capabilities(alive),
        "approvals": [_offer(view, one) for one in _approvals_to_show(view.run)],
        "notes": view.notes[-_NOTES_MAX:],
    }
    changed = [task for task in settlement.tasks if view.of_task(task.id).version > since or task != sent.get(task.id)]
    sent.update((task.id, task) for task in changed)
    cards = [_card(view, task, alive, now_ms, leftovers) for task in changed]
    return {"seq": view.run.seq, "run": run, "tasks": cards}


def headline(run: Run, settlement: Settlement, alive: bool) -> dict[str, object]:
    """How a run stands, for the top of its page and for its row in the list."""
    state = _run_state(run, settlement.status)
    # The terminal counts a task that was stopped among the blocked. Nothing blocks it: a resume goes on with it.
    tasks = [replace(task, status="pending") if _was_stopped(run.tasks[task.id]) else task for task in settlement.tasks]
    takes_answers = state in ("running", "waiting")
    return {
        "state": state,
        "progress": summarise(run, tasks, has_died(run, alive)),
        "waitingTasks": [task.id for task in run.tasks.values() if takes_answers and _waits_for_a_person(task)],
        "warning": settlement.warning,
    }


def _run_state(run: Run, status: RunStatus) -> RunState:
    if status != "success" and run.finished and run.stops_early:
        return "stopped"
    if status != "running":
        return status
    if run.interrupted:
        return "stopping"
    is_working = any(task.status == "running" and not _waits_for_a_person(task) for task in run.tasks.values())
    if not is_working and any(map(_waits_for_a_person, run.tasks.values())):
        return "waiting"
    return "running"


def _waits_for_a_person(task: TaskState) -> bool:
    return task.status != "blocked" and task.approval is not None and task.approval.status == "pending"


def _was_stopped(task: TaskState) -> bool:
    return task.block is not None and task.block.failure_class == "interrupted"


def _approvals_to_show(run: Run) -> list[Approval]:
    """Those that are open, and then those that were closed and still explain how their task stands."""
    last_of_tasks = [task.approval for task in run.tasks.values() if task.approval and task.status != "done"]
    still_open = [one for one in run.approvals.values() if one.status == "pending"]
    return still_open + [one for one in last_of_tasks if one.status == "closed"]


def _offer(view: View, approval: Approval) -> dict[str, object]:
    request = approval.request
    spent_usd = view.run.tasks[request.task_id].spent_usd
    return {
        "id": request.approval_id,
        "taskId": request.task_id,
        "question": request.question,
        "isAboutMoney": request.amount_usd is not None,
        "amount": dollars(request.amount_usd) if request.amount_usd else None,
        "expiresAt": request.expires_at,
        "command": request.command,
        "taskCost": dollars(spent_usd) if spent_usd else None,
        "closedBecause": approval.reason,
        "hasExpired": approval.reason == EXPIRED,
    }


def _card(view: View, outcome: TaskOutcome, alive: bool, now_ms: int, leftovers: Leftovers | None) -> dict[str, object]:
    own, state = view.of_task(outcome.id), view.run.tasks[outcome.id]
    segments = view.timeline(alive, task_id=outcome.id)
    timed = [segment for segment in segments if segment.duration_ms is not None]
    usage = total(view.attempts[key].usage for key in own.attempts)
    return {
        "id": outcome.id,
        "outcome": _without_terms_of_offer(outcome, state),
        "stage": state.stage,
        "wasStopped": _was_stopped(state),
        "outputTail": _output_tail(state, leftovers),
        "segments": [_segment(one) for one in segments],
        "decisions": [_decision(one, retry) for one, retry in own.decisions],
        "processes": view.processes(now_ms, alive, outcome.id),
        "usage": usage,
        "cost": _cost(usage),
        "workMs": _duration_ms(timed) if timed else None,
        "fixMs": _duration_ms([segment for segment in timed if segment.retry]) if timed else None,
        "retries": len({segment.retry for segment in segments if segment.retry}),  # One may be decided and never run.
    }


def _without_terms_of_offer(outcome: TaskOutcome, state: TaskState) -> TaskOutcome:
    """An offer's question is worded for the terminal, with its end in UTC. Its card has the terms."""
    amount_usd = state.approval.request.amount_usd if state.approval else None
    if outcome.waits_for and amount_usd is not None and _waits_for_a_person(state):
        return replace(outcome, waits_for=f"a person to approve {dollars(amount_usd)} more")
    return outcome


def _segment(segment: Segment) -> dict[str, object]:
    usage = segment.usage if isinstance(segment, Attempt) else None
    return {**msgspec.to_builtins(segment), "cost": _cost(usage)}


def _decision(decision: ev.Decision, retry: int | None) -> dict[str, object]:
    brief = replace(decision, inputs={"failureClass": decision.inputs.get("failureClass")})
    return {**msgspec.to_builtins(brief), "retry": retry}


def _cost(usage: ev.Usage | None) -> str | None:
    return None if usage is None or usage.cost_usd is None else dollars(usage.cost_usd)


def _output_tail(state: TaskState, leftovers: Leftovers | None) -> str | None:
    """Empty for a log that is known to be empty."""
    if state.block:
        return _last_lines(state.block.output_tail, state.block.output_tail_cut)
    if leftovers and (log_end := leftovers.log_ends.get(state.id)):
        return _last_lines(log_end.tail.text, log_end.tail.cut) or ""
    return None


def _duration_ms(segments: list[Segment]) -> int:
    return sum(segment.duration_ms or 0 for segment in segments)


def _last_lines(text: str | None, is_cut: bool) -> str | None:
    whole = (text or "").rstrip()
    end = "\n".join(whole.split("\n")[-_TAIL_LINES:])[-_TAIL_CHARS:]
    return ("…" if is_cut or end != whole else "") + end if end else None
