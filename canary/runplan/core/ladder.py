"""The fix ladder: what to do about a failure, and the record of why."""

import math
from typing import NamedTuple

from msgspec import UNSET, UnsetType

from canary.runplan.core.attempt import binding_of, seat_of
from canary.runplan.core.context import Context
from canary.runplan.core.inputs.plan import Task
from canary.runplan.core.inputs.settings import Settings
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.state import TaskState, fixes_work
from canary.runplan.core.text import seconds

_HOPELESS: dict[str | None, str] = {
    "rate-limited": "another attempt would meet the same limit",
    "auth-failed": "another attempt would use the same credentials",
    "no-check-commands": "no agent can add a verify command to the plan",
    "budget-exhausted": "the task has no money left",
}

_HOPELESS_OBSTACLES: dict[str | None, str] = {
    "conflict": "a person must choose between the two sides",
    "checkout": "only you can clear the way in your checkout",
    "ignored-file": "only you can clear the way in your checkout",
    "disk-full": "only you can make room on the disk",
    "signer": "no agent can sign for you",
    "other-repository": "runplan does not commit to another repository",
}


class Pause(NamedTuple):
    until_ms: int  # On the monotonic clock.


class Choice(NamedTuple):
    rung: int
    action: str
    binding: str
    why: str
    wait_ms: int | UnsetType = UNSET


def choose(settings: Settings, rung: int, binding: str, setback: ev.Failure) -> Choice:
    """The next rung that can help, after `rung` were climbed. Giving up is a rung too."""
    if why := _why_hopeless(setback):
        return Choice(rung + 1, "quarantine", binding, why)
    why = "the fix ladder has no rung left"
    fallback = settings.binding(binding).fallback
    for number, action in enumerate(settings.ladder[rung:], rung + 1):
        if action == "retry":
            return Choice(number, action, binding, f"the same agent may mend {setback.failure_class} once it sees why")
        if fallback not in (None, binding):
            why = f"binding {binding!r} ended in {setback.failure_class}, and {fallback!r} is its fallback"
            return Choice(number, action, str(fallback), why)
        why = f"binding {binding!r} has no fallback to turn to"
    return Choice(rung + 1, "quarantine", binding, why)


def _back_off(settings: Settings, state: TaskState, binding: str, setback: ev.Failure) -> Choice | None:
    """Trouble that is not the task's own costs it no rung."""
    if not _is_transient(setback) or state.backoffs >= len(settings.backoff_s):
        return None
    wait_ms = math.ceil(settings.backoff_s[state.backoffs] * 1000)
    fallback = settings.binding(binding).fallback or binding
    then = "tries again" if fallback == binding else f"turns to the fallback {fallback!r}"
    why = f"the provider's trouble may soon pass: it waits {seconds(wait_ms)}, and {then}"
    return Choice(state.rung, "backoff", fallback, why, wait_ms)


def _is_transient(setback: ev.Failure) -> bool:
    return isinstance(setback, ev.AttemptFailed) and setback.transient


def _why_hopeless(setback: ev.Failure) -> str | None:
    if isinstance(setback, ev.GitFailed) and setback.obstacle == "half-done":
        return None  # An agent can finish what it began.
    if isinstance(setback, ev.GitFailed):
        return _HOPELESS_OBSTACLES.get(setback.obstacle, "no agent can mend the repository")
    if isinstance(setback, ev.SetupFailed) and setback.failure_class == "launch-failed":
        return "no agent can work in a clone that is not set up"
    if _is_transient(setback):
        return "the provider's trouble has outlasted each wait of backoff_s"
    return _HOPELESS.get(setback.failure_class)


def climb(context: Context, task: Task, state: TaskState, setback: ev.Failure) -> Pause | None:
    seat = seat_of(task, None if setback.failure_class == "review-rejected" else setback.phase)
    failed_binding = binding_of(context, task, state, seat)
    backoff = _back_off(context.settings, state, failed_binding, setback)
    choice = backoff or choose(context.settings, state.rung, failed_binding, setback)
    decision_id = f"{context.run_id}.{task.id}.d{state.decisions + 1}"
    if not backoff:  # The key keeps this record single if runplan dies between it and the decision.
        context.emit(
            ev.FixRung(
                task_id=task.id, attempt_id=setback.attempt_id, rung=choice.rung, action=choice.action, key=decision_id
            )
        )
    context.emit(
        ev.Decision(
            task_id=task.id,
            attempt_id=setback.attempt_id,
            id=decision_id,
            rung=choice.rung,
            seat=seat,
            binding=choice.binding,
            differs_from=failed_binding if choice.binding != failed_binding else None,
            why=choice.why,
            inputs={
                "failureClass": setback.failure_class,
                "cause": setback.cause,
                "phase": setback.phase,
                "binding": failed_binding,
                "ladder": list(context.settings.ladder),
            },
            verdict="give-up" if choice.action == "quarantine" else "escalate",
            action=choice.action,
            keeps_cause=bool(backoff) or _changed_nothing(state, setback),
            wait_ms=choice.wait_ms,
        )
    )
    return Pause(context.now.mono_ms + choice.wait_ms) if choice.wait_ms and not context.run.interrupted else None


def _changed_nothing(state: TaskState, setback: ev.Failure) -> bool:
    """A rung that changed nothing leaves the failure that it was sent to fix as the task's cause."""
    if isinstance(setback, ev.WorkUnchanged):
        return state.failure is not None
    by_coder = isinstance(setback, ev.AttemptFailed) and setback.phase == "coder"
    return by_coder and fixes_work(state) and not state.rung_changed
