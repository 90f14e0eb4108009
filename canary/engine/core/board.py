"""The board: what the /plans page shows, as a card for each task, so that only those that changed need be sent."""

import msgspec

from canary.engine.core.errors import NextAction
from canary.engine.core.projections import Segment, View, total
from canary.engine.core.settlement import TaskOutcome, settle
from canary.engine.core.state import Approval

_TAIL_LINES, _TAIL_CHARS = 8, 900
_NOTES_MAX = 200


def board(
    view: View,
    since: int,
    alive: bool,
    now_ms: int,
    resume: NextAction | None,
    sent: dict[str, TaskOutcome] | None = None,
) -> dict[str, object]:
    """`since` is the view's `version` at the last board; -1 gives every card.

    `sent` is kept up to date with each task's outcome as the viewer has it: a record about the run or about another
    task can change an outcome too.
    """
    sent = {} if sent is None else sent
    settlement = settle(view.run, alive=alive, resume=resume)
    run = {
        "status": settlement.status,
        "summary": settlement.summary,
        "next_actions": settlement.next_actions,
        "startedAt": view.started_at,
        "spanMs": view.span_ms,
        "downMs": view.down_ms,
        "isStopping": settlement.status == "running" and view.run.interrupted is not None,
        "resume": resume,
        "spentUsd": sum(task.spent_usd for task in view.run.tasks.values()) or None,
        "capabilities": view.capabilities(alive),
        "approvals": [_offer(view, one) for one in view.run.approvals.values() if one.status == "pending"],
        "notes": view.notes[-_NOTES_MAX:],
    }
    changed = [task for task in settlement.tasks if view.of_task(task.id).version > since or task != sent.get(task.id)]
    sent.update((task.id, task) for task in changed)
    return {"seq": view.run.seq, "run": run, "tasks": [_card(view, task, alive, now_ms) for task in changed]}


def _offer(view: View, approval: Approval) -> dict[str, object]:
    request = approval.request
    return {
        "id": request.approval_id,
        "taskId": request.task_id,
        "question": request.question,
        "amountUsd": request.amount_usd,
        "expiresAt": request.expires_at,
        "command": request.command,
        "taskSpentUsd": view.run.tasks[request.task_id].spent_usd or None,
    }


def _card(view: View, outcome: TaskOutcome, alive: bool, now_ms: int) -> dict[str, object]:
    own, state = view.of_task(outcome.id), view.run.tasks[outcome.id]
    segments = view.timeline(alive, task_id=outcome.id)
    timed = [segment for segment in segments if segment.duration_ms is not None]
    return {
        "id": outcome.id,
        "outcome": outcome,
        "stage": state.stage,
        "waits": outcome.status != "blocked" and state.approval is not None and state.approval.status == "pending",
        "outputTail": _last_lines(state.block.output_tail, state.block.output_tail_cut) if state.block else None,
        "segments": segments,
        "decisions": [
            msgspec.structs.replace(one, inputs={"failureClass": one.inputs.get("failureClass")})
            for one in own.decisions
        ],
        "processes": view.processes(now_ms, alive, outcome.id),
        "usage": total(view.attempts[key].usage for key in own.attempts),
        "workMs": _duration_ms(timed) if timed else None,
        "fixMs": _duration_ms([segment for segment in timed if segment.rung]) if timed else None,
        "rungs": own.rungs,
    }


def _duration_ms(segments: list[Segment]) -> int:
    return sum(segment.duration_ms or 0 for segment in segments)


def _last_lines(text: str | None, is_cut: bool) -> str | None:
    whole = (text or "").rstrip()
    end = "\n".join(whole.split("\n")[-_TAIL_LINES:])[-_TAIL_CHARS:]
    return ("…" if is_cut or end != whole else "") + end if end else None
