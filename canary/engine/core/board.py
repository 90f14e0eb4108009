"""The board: what the /plans page shows, as a card for each task, so that only those that changed need be sent."""

import msgspec

from canary.engine.core.errors import NextAction
from canary.engine.core.phases import LOG_PHASES
from canary.engine.core.projections import Segment, View, total
from canary.engine.core.settlement import TaskOutcome, settle
from canary.engine.core.state import TaskState

_TAIL_LINES, _TAIL_CHARS = 8, 900
_NOTES_MAX = 200


def board(view: View, since: int, alive: bool, now_ms: int, resume: NextAction | None) -> dict[str, object]:
    """`since` is the view's `version` at the last board; -1 gives every card."""
    settlement = settle(view.run, alive=alive, resume=resume)
    run = {
        "status": settlement.status,
        "summary": settlement.summary,
        "next_actions": settlement.next_actions,
        "startedAt": view.started_at,
        "spanMs": view.span_ms,
        "capabilities": view.capabilities(alive),
        "approvals": [approval for approval in view.approvals() if approval["status"] == "pending"],
        "notes": view.notes[-_NOTES_MAX:],
    }
    changed = (task for task in settlement.tasks if since < 0 or view.of_task(task.id).version > since)
    return {"seq": view.run.seq, "run": run, "tasks": [_card(view, task, alive, now_ms) for task in changed]}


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
        "phases": _phases_with_logs(state, outcome, segments),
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


def _phases_with_logs(state: TaskState, outcome: TaskOutcome, segments: list[Segment]) -> list[str]:
    logged = {segment.phase for segment in segments}
    if outcome.status == "running":  # A round of checks becomes a segment only when it ends.
        logged.add(state.stage)
    if state.block and state.block.log_path and state.block.phase in ("prepare", "land"):
        logged.add("land")  # Whatever git refused is in a log of this phase.
    return [phase for phase in LOG_PHASES if phase in logged]


def _duration_ms(segments: list[Segment]) -> int:
    return sum(segment.duration_ms or 0 for segment in segments)


def _last_lines(text: str | None, is_cut: bool) -> str | None:
    whole = (text or "").rstrip()
    end = "\n".join(whole.split("\n")[-_TAIL_LINES:])[-_TAIL_CHARS:]
    return ("…" if is_cut or end != whole else "") + end if end else None
