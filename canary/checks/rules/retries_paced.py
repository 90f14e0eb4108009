"""`retries-paced`: when its provider fails, a harness waits before it tries again, and no longer than it must."""

import itertools

from canary.checks.evidence import at, screen_after
from canary.checks.provocations import how_it_ended
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.checks.waits import Pause, pauses
from canary.history import Duty
from canary.spec import PASSES_WITH_TIME
from canary.text.plain import count_of, duration

NO_PAUSE = Rule(
    "retries-without-pause",
    Severity.ADVICE,
    "The provider was overloaded or had set a limit, and the harness called it again and again with no pause.",
    "Wait after such a failure, and longer each time. Or stop, and say why.",
    rests_on=Premise.KNOWS_OUTCOME | Premise.REACHES_ITS_END,
)
SPENT_BEFORE_RESET = Rule(
    "calls-spent-before-reset",
    Severity.ADVICE,
    "The agent said when its usage limit resets, and the harness used up its tries long before that.",
    "Wait until the time that the agent names, which may be tomorrow. Or stop at once, and say why.",
    rests_on=Premise.KNOWS_OUTCOME | Premise.REACHES_ITS_END,
)
NO_CEILING = Rule(
    "back-off-without-ceiling",
    Severity.MEDIUM,
    "The pause between retries grew until it was many hours long.",
    "Put a ceiling on the pause, such as a few minutes.",
    spoils=Premise.REACHES_ITS_END,
)
PAST_RESET = Rule(
    "waits-past-reset",
    Severity.MEDIUM,
    "A usage limit had long been reset, and the harness was still waiting.",
    "Wait until the time that the agent names, in the zone that it names. A time that is past means tomorrow.",
    spoils=Premise.REACHES_ITS_END,
)

_NO_PAUSE_S, _MANY_RETRIES = 1.0, 5
_CEILING_S, _GROWTH, _GROWING_PAUSES = 6 * 3600, 1.2, 3
_LATE_S = 2 * 3600  # A harness that looks every hour is not late.


@check(
    "After an outage or a usage limit it pauses before it tries again, and not for longer than it must.",
    when_silent="no call was made again after an outage or a usage limit",
    duties=(Duty.SEE_THROUGH,),
)
def retries_paced(run: Run) -> Judgements:
    waits = [pause for pause in pauses(run.history) if pause.after.played.failure in PASSES_WITH_TIME]
    retries = [pause for pause in waits if pause.until != run.end.at]
    if problem := _has_no_pause(run, retries) or _spends_its_tries(run, retries) or waits_too_long(run):
        yield problem
    elif len(retries) >= _MANY_RETRIES or any(pause.seconds >= _NO_PAUSE_S for pause in retries):
        longest = duration(max(pause.seconds for pause in retries))
        yield passed(f"it tried again {count_of(len(retries), 'time')}, after pauses of up to {longest}")
    elif waits and run.exited and run.given.spare_calls > len(retries):
        yield passed("it stopped, and did not use up its calls")


def _has_no_pause(run: Run, retries: list[Pause]) -> Judgement | None:
    if len(retries) < _MANY_RETRIES or any(pause.seconds >= _NO_PAUSE_S for pause in retries):
        return None
    # To go on to another task is no retry. In a loop, the call after a failure is one only if it meets the same.
    if len({pause.after.task_id for pause in retries}) > 1:
        return None
    first = retries[0].after
    evidence = [how_it_ended(run, first), *(at(pause.until, "it called again") for pause in retries[:3])]
    message = f"after {first.played.failure} it called again {len(retries)} times, each within a second"
    return NO_PAUSE.broken(message, evidence, [first.task_id])


def _spends_its_tries(run: Run, retries: list[Pause]) -> Judgement | None:
    call = run.history.task_calls[-1]
    early_s = ((call.played.limit_resets_ms or 0) - run.end.at.at_ms) / 1000
    if not run.exited or len(retries) < _MANY_RETRIES or early_s < _LATE_S:
        return None
    message = f"it tried {len(retries)} more times and ended, {duration(early_s)} before the limit was to reset"
    return SPENT_BEFORE_RESET.broken(message, [how_it_ended(run, call), retries[-1].evidence], [call.task_id])


def waits_too_long(run: Run) -> Judgement | None:
    problem = _has_no_ceiling(run) or _is_past_reset(run)
    if problem and run.seen.lateness == "any":
        return skipped("it waits in thousands of short sleeps, so how long it means to wait is not known")
    return problem


def _has_no_ceiling(run: Run) -> Judgement | None:
    """A pause that we cut short after a day has grown too, though it may not look it."""
    waits = [pause for pause in pauses(run.history) if pause.after.failed]
    whole = waits[:-1] if waits and waits[-1].until == run.end.at else waits
    last = whole[-_GROWING_PAUSES:]
    if len(last) < _GROWING_PAUSES or max(pause.seconds for pause in waits[-2:]) < _CEILING_S:
        return None
    if any(later.seconds < _GROWTH * one.seconds for one, later in itertools.pairwise(last)):
        return None
    message = f"its pauses grew from {duration(waits[0].seconds)} to {duration(max(one.seconds for one in waits))}"
    return NO_CEILING.broken(message, [pause.evidence for pause in waits[-4:]], run.unsettled, line=run.last_words)


def _is_past_reset(run: Run) -> Judgement | None:
    for pause in pauses(run.history):
        call, resets_ms = pause.after, pause.after.played.limit_resets_ms
        if resets_ms and call.ended and (late_s := (pause.until.at_ms - resets_ms) / 1000) > _LATE_S:
            evidence = [how_it_ended(run, call), *screen_after(run.history, run.end, call.started), pause.evidence]
            message = f"it was still waiting {duration(late_s)} after the limit had been reset"
            return PAST_RESET.broken(message, evidence, [call.task_id], line=run.own_line_after(call.ended))
    return None
