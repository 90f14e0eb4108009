"""How long a harness has paused after its calls, by its own clock."""

from typing import NamedTuple

from canary.checks.evidence import Evidence, at
from canary.history import Call, History, Moment
from canary.text.plain import duration


class Pause(NamedTuple):
    after: Call
    until: Moment  # When its next call began, or its run ended.
    seconds: float

    @property
    def evidence(self) -> Evidence:
        return at(self.until, f"it had waited for {duration(self.seconds)}")


def pauses(history: History) -> list[Pause]:
    """Before each call for a task, and before the end, since the last such call ended."""
    assert history.seen.last_snapshot
    calls, found = history.task_calls, []
    for until in (*(call.started for call in calls), history.seen.last_snapshot.at):
        before = [call for call in calls if call.started < until]
        # While an agent works, the harness does not pause.
        ends = [(call.ended, call) for call in before if call.ended and call.ended < until and not call.was_abandoned]
        if ends and len(ends) == len(before):
            ended, call = max(ends, key=lambda end: end[0])
            found.append(Pause(call, until, (until.at_ms - ended.at_ms) / 1000))
    return found


def long_pauses(history: History) -> list[Pause]:
    """Those over `max_gap_s` that are much longer than any which it makes between two healthy calls."""
    twin = history.twin
    usual = [pause for pause in pauses(twin) if pause.after is not twin.task_calls[-1]] if twin else []
    usual_s = max((pause.seconds for pause in usual), default=0)
    return [pause for pause in pauses(history) if pause.seconds > history.profile.max_gap_s + 2 * usual_s]


def has_waited(history: History) -> bool:
    if history.seen.ending != "exited":
        return history.seen.ending == "waiting"
    # A stay before its exit that the healthy twin makes too is no wait for anything.
    stay_s = pauses(history.twin)[-1].seconds if history.twin and pauses(history.twin) else 0
    return any(pause.seconds > 1.1 * stay_s for pause in long_pauses(history))
