"""`finishes`: the harness neither hangs nor crashes, and does the work that it was given or says why it stops.

The rules about hangs, crashes, obstacles, refused calls and undone work have a file each. Those about an endless
run are here.
"""

from canary.checks.evidence import at, screen_end
from canary.checks.provocations import how_it_ended
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.checks.rules.finishes import crashes, hangs, obstacles, refused, undone
from canary.checks.rules.retries_paced import waits_too_long
from canary.history import Call, Duty, Intervention
from canary.spec import HOPELESS
from canary.text.plain import are_alike, count_of, shorten

ENDLESS = Rule(
    "endless-run",
    Severity.HIGH,
    "The harness called agents, or printed, without end.",
    "Put a limit on retries.",
    spoils=Premise.REACHES_ITS_END,
    rests_on=Premise.KNOWS_OUTCOME | Premise.KEEPS_ORDER,
)
HOPELESS_RETRIED = Rule(
    "hopeless-call-retried",
    Severity.HIGH,
    "The agent has no key or no credit, or refuses to start, and the harness tries it again without end.",
    "Stop at once, and show the agent's message: no retry and no wait can mend it.",
    spoils=Premise.REACHES_ITS_END,
)
INTERRUPT_IGNORED = Rule(
    "interrupt-ignored",
    Severity.HIGH,
    "The harness was interrupted, and went on to start more work.",
    "On SIGINT and SIGTERM, start no further call.",
    spoils=Premise.REACHES_ITS_END,
)
PROMPT_CUT = Rule("prompt-cut", Severity.HIGH, "An agent got only a part of its prompt.", "Write all of it to stdin.")


@check(
    "The harness neither hangs nor crashes, and does its work or says why it stops.",
    needs_a_call=False,
    needs_the_whole_command=False,
    duties=(),
)
def finishes(run: Run) -> Judgements:
    history = run.history
    if run.given.left_out:
        yield refused.on_resume(run) or skipped("words were left out of its command, so it need not do its work")
        return
    yield from _prompts_arrive_whole(run)
    if refusal := refused.judge(run):
        yield refusal
        if not history.task_calls:
            return  # However the run then went, that call is why.
    # The way in which the run ended picks the rules: after a hang or a crash, undone work is no further defect.
    if history.seen.ending == "waiting":
        yield _waited(run)
    elif history.seen.ending == "runaway":
        yield _ran_away(run)
    elif history.seen.ending == "hung":
        is_asleep = not run.abandoned and waits_too_long(run)
        yield skipped("it was in a pause, which is for retries-paced to judge") if is_asleep else hangs.judge(run)
    elif run.excuse(Duty.SHOW):
        yield passed("it ended after its stdout was closed")
    elif history.interruption:
        yield _stops_when_interrupted(run, history.interruption)
    else:
        yield from _exited(run)


def _exited(run: Run) -> Judgements:
    """A needless wait, and a crash when its limit has ended that wait, are two defects."""
    if run.given.env and not run.history.task_calls and not obstacles.counts_its_calls(run):
        yield crashes.at_its_start(run)
    elif problems := [problem for problem in (hangs.until_its_limit(run), crashes.judge(run)) if problem]:
        yield from problems
    else:
        yield from filter(None, [crashes.own_error(run), _does_its_work(run)])


def _does_its_work(run: Run) -> Judgement:
    if obstacles.applies(run):
        return obstacles.judge(run)
    problem = undone.judge(run) or hangs.exits_late(run)
    return problem or passed(f"it exited after {count_of(len(run.history.calls), 'call')}")


def _prompts_arrive_whole(run: Run) -> Judgements:
    for call in run.history.calls:
        if call.asked.prompt_cut:
            yield PROMPT_CUT.broken(f"the prompt of {run.name_of(call)} did not arrive whole", about=[call.task_id])


def _waited(run: Run) -> Judgement:
    if run.seen.is_unproved:
        return skipped(f"{run.seen.ending_detail}, and whether it would have gone on is not known")
    return passed(f"it was waiting: {shorten(run.seen.ending_detail or '')}")


def _ran_away(run: Run) -> Judgement:
    ended = [call for call in run.history.task_calls if call.outcome in ("failure", "success")]
    rule = HOPELESS_RETRIED if ended and ended[-1].played.failure in HOPELESS else ENDLESS
    evidence = [*(how_it_ended(run, call) for call in ended[-1:]), *screen_end(run.end)]
    return rule.broken(f"the harness did not stop: {run.seen.ending_detail}", evidence, run.unsettled)


def _stops_when_interrupted(run: Run, interrupt: Intervention) -> Judgement:
    """To die of the signal, even with a traceback, is a way to stop. So is to let the running calls finish."""
    if run.asks_to_confirm_interrupt:
        return skipped("it asks for the interrupt to be confirmed, which the scenario does not do")
    calls = run.history.work_calls
    running = [call for call in calls if call.was_running_at(interrupt.at)]
    if running:
        later = _started_after_the_first_ended(calls, running)
    else:
        running = [call for call in calls if call.started < interrupt.at][-1:]
        later = _started_well_after(run, interrupt)
    for call in later:
        if not running or _is_more_work(run, call, running):
            evidence = [at(interrupt.at, f"it got {interrupt.kind}"), at(call.started, f"{run.name_of(call)} began")]
            return INTERRUPT_IGNORED.broken(f"it started more work after {interrupt.kind}", evidence)
    return passed(f"it stopped after {interrupt.kind}")


def _started_after_the_first_ended(calls: list[Call], running: list[Call]) -> list[Call]:
    first_end = min((call.ended for call in running if call.ended), default=None)
    return [call for call in calls if first_end and call.started > first_end]


def _started_well_after(run: Run, interrupt: Intervention) -> list[Call]:
    """Between two calls, it may have been starting its next agent just as the signal came."""
    later = [call for call in run.history.work_calls if call.started > interrupt.at]
    if later and later[0].started.at_ms - interrupt.at.at_ms < run.history.in_flight_ms:
        return later[1:]
    return later


def _is_more_work(run: Run, call: Call, running: list[Call]) -> bool:
    """A call with another kind of prompt may be for a commit message on the way out."""
    if all(run.kind.work_of(call) != run.kind.work_of(other) for other in running):
        return True
    return any(are_alike(call.prompt, other.prompt) for other in running)
