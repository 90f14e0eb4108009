"""`stall-noticed`: an agent that hangs is stopped at a time limit, and one that is silent is announced once."""

import math

from canary.checks.evidence import Evidence, at, on_screen
from canary.checks.provocations import what_it_waited_on
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.history import Call, Duty, Line
from canary.history.screen import find_blocks
from canary.text.plain import duration

LIMIT_NEVER_FIRED = Rule(
    "time-limit-never-fired",
    Severity.HIGH,
    "The harness was given a time limit, and an agent hung past it.",
    "Enforce the limit with a timer, not when the next line arrives.",
    spoils=Premise.ENFORCES_LIMIT,
)
NO_LIMIT = Rule(
    "no-time-limit",
    Severity.ADVICE,
    "An agent hung, and the harness has no time limit that would stop it.",
    "Stop an agent that has run, or been silent, for longer than any real task takes.",
    spoils=Premise.REACHES_ITS_END,
)
SURVIVES = Rule(
    "agent-survives-limit",
    Severity.MEDIUM,
    "The time limit fired, the agent ignored the signal, and the harness waited for it without end.",
    "A few seconds after SIGTERM, send SIGKILL. In shell, use `timeout -k 10`.",
    spoils=Premise.REACHES_ITS_END | Premise.ENFORCES_LIMIT,
)
NOT_SAID_ONCE = Rule(
    "stall-not-said-once",
    Severity.MEDIUM,
    "An agent was silent past the idle limit, and that was never said, or said again and again.",
    "Print one line when a stall begins, and one when it ends.",
    rests_on=Premise.REACHES_ITS_END,
)
_NO_LIMIT_UNLESS_COUNTED = NO_LIMIT.with_fix(
    f"{NO_LIMIT.fix} If you have a limit that counts thousands of sleeps, we could not wait that out: "
    "go by the clock, or give its flag as timeout_args."
)

_LINES_CITED = 4
_LATE_S = 300  # A harness may round its limit up to minutes, look at it now and then, and give an agent time to go.
_SHARE_OF_LIMIT = 0.7  # A call that lasted longer was stopped by the time limit: its timer starts before the stub does.


@check(
    "A silent agent is announced once, and a hanging one is stopped at the limit.",
    when_silent="no agent hangs",
)
def stall_noticed(run: Run) -> Judgements:
    for call in run.history.calls:
        if call.hung and call.outcome == "stopped" and not run.excuse(Duty.SEE_THROUGH, during=call):
            yield _is_noticed(run, call)


def _is_noticed(run: Run, call: Call) -> Judgement:
    assert call.hung
    assert call.ended
    began = at(call.hung, f"the agent of {run.name_of(call)} began to hang")
    limit_s, lasted_s = run.given.time_limit_s, (call.ended.at_ms - call.hung.at_ms) / 1000
    if call.was_abandoned and run.seen.ending == "hung":
        return _never_stopped(run, call, began)
    if limit_s and lasted_s > 1.1 * limit_s + _LATE_S:
        if run.seen.lateness == "any":
            return skipped("it counts thousands of short sleeps, so when its limit fires is not known")
        message = f"its limit of {duration(limit_s)} never fired for {run.name_of(call)}"
        return LIMIT_NEVER_FIRED.broken(message, [began, at(call.ended, f"it was stopped after {duration(lasted_s)}")])
    if call.was_abandoned:
        return skipped("the run ended, and nobody had stopped the agent that hangs")
    stopped = f"the hanging agent of {run.name_of(call)} was stopped after at most {duration(lasted_s)}"
    # An agent that spins is never silent, so there is no stall to announce.
    if call.played.spins:
        return passed(stopped)
    if not (run.profile.terminal.stall and run.given.idle_limit_s):
        return passed(f"{stopped}; whether that was announced was not judged")
    return _not_said_once(run, call) or passed(stopped)


def _never_stopped(run: Run, call: Call, began: Evidence) -> Judgement:
    name, waiting = run.name_of(call), what_it_waited_on(run)
    if run.seen.is_unproved:
        return skipped(f"the agent of {name} still hung when we ended the case, and a limit may yet have fired")
    if call.told_to_stop:
        evidence = [began, at(call.told_to_stop, "it got a signal to stop, and ignored it"), *waiting]
        return SURVIVES.broken(f"the agent of {name} outlived its time limit", evidence)
    if run.given.time_limit_s:
        return LIMIT_NEVER_FIRED.broken(f"the time limit never fired for {name}", [began, *waiting])
    rule = _NO_LIMIT_UNLESS_COUNTED if run.seen.lateness == "any" else NO_LIMIT
    return rule.broken(f"the agent of {name} hung for a day, and was not stopped", [began, *waiting])


def _not_said_once(run: Run, call: Call) -> Judgement | None:
    assert call.hung
    assert call.ended
    # A harness that stops an agent for its silence, before the time limit, may say so just afterwards.
    lasted_s = (call.ended.at_ms - call.started.at_ms) / 1000
    was_stopped_for_silence = lasted_s < (run.given.time_limit_s or math.inf) * _SHARE_OF_LIMIT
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
