"""`stall-noticed`: an agent that hangs under a time limit is stopped, and one that is silent is announced once."""

from canary.checks.evidence import at, on_screen
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed
from canary.history import Call, Duty, Line
from canary.history.screen import find_blocks

LIMIT_NEVER_FIRED = Rule(
    "time-limit-never-fired",
    Severity.HIGH,
    "The harness was given a time limit, and an agent hung past it.",
    "Enforce the limit with a timer, not when the next line arrives.",
    spoils=Premise.ENFORCES_LIMIT,
)
NOT_SAID_ONCE = Rule(
    "stall-not-said-once",
    Severity.MEDIUM,
    "An agent was silent past the idle limit, and that was never said, or said again and again.",
    "Print one line when a stall begins, and one when it ends.",
    rests_on=Premise.REACHES_ITS_END,
)

_LINES_CITED = 4
_SHARE_OF_LIMIT = 0.7  # A call that lasted longer was stopped by the time limit: its timer starts before the stub does.


@check(
    "A silent agent is announced once, and a hanging one is stopped at the limit.",
    when_silent="no agent hangs under a time limit",
)
def stall_noticed(run: Run) -> Judgements:
    if not run.given.time_limit_s:
        return
    for call in run.history.calls:
        if call.hung and call.outcome == "stopped" and not run.excuse(Duty.SEE_THROUGH, during=call):
            yield _is_noticed(run, call)


def _is_noticed(run: Run, call: Call) -> Judgement:
    assert call.hung
    if run.seen.ending == "hung" and call.was_abandoned:
        began = at(call.hung, f"the agent of {run.name_of(call)} began to hang")
        return LIMIT_NEVER_FIRED.broken(f"the time limit never fired for {run.name_of(call)}", [began])
    stopped = f"the hanging agent of {run.name_of(call)} was stopped"
    # An agent that spins is never silent, so there is no stall to announce.
    if call.played.spins:
        return passed(stopped)
    if not (run.profile.terminal.stall and run.given.idle_limit_s):
        return passed(f"{stopped}; whether that was announced was not judged")
    return _not_said_once(run, call) or passed(stopped)


def _not_said_once(run: Run, call: Call) -> Judgement | None:
    assert call.hung
    assert call.ended
    # A harness that stops an agent for its silence, before the time limit, may say so just afterwards.
    lasted_s = (call.ended.at_ms - call.started.at_ms) / 1000
    was_stopped_for_silence = lasted_s < (run.given.time_limit_s or 0) * _SHARE_OF_LIMIT
    until_ms = call.ended.at_ms + (run.history.in_flight_ms if was_stopped_for_silence else 0)
    hung = call.hung

    def notices_in(lines: list[Line]) -> list[Line]:
        notices = find_blocks(run.profile.terminal.stall or "", lines)
        in_time = (notice for notice in notices if hung < notice.at and notice.at.at_ms <= until_ms)
        return [notice.lines[0] for notice in in_time if notice.fields.get("taskId") in (None, call.task_id)]

    # On a screen that is painted over, a notice stands once, however often its words change.
    said = notices_in(run.end.lines) or notices_in(run.seen.vanished)[:1]
    if len(said) == 1:
        return None
    began = at(call.hung, f"the agent of {run.name_of(call)} began to hang")
    evidence = [began, *map(on_screen, said[:_LINES_CITED]), at(call.ended, "it was stopped")]
    return NOT_SAID_ONCE.broken(
        f"the stall of {run.name_of(call)} was said {len(said)} times while it lasted", evidence, [call.task_id]
    )
