"""`finishes`: the harness neither hangs nor crashes, and does the work that it was given or says why it stops."""

import signal

from canary.checks import choices
from canary.checks.evidence import at, on_screen, screen_end
from canary.checks.rule import NO_EVIDENCE, Judgement, Judgements, Rule, Run, Severity, check, passed, skipped
from canary.history import Call, Duty, Intervention, Line
from canary.reading.questions import ASKS_THE_USER
from canary.reading.uncaught import uncaught_error
from canary.reading.wording import HOW_TO_START_AFRESH
from canary.spec import HOPELESS
from canary.text.plain import are_alike, count_of, shorten

HUNG = Rule(
    "harness-hung",
    Severity.HIGH,
    "The harness made no progress, and did not say that it was waiting.",
    "Read both streams while the agent runs, and close its stdin. For a slow harness, raise max_gap_s.",
)
WAITS_FOR_FINISHED = Rule(
    "waits-for-finished-agent",
    Severity.ADVICE,
    "An agent stayed after its last result, and the harness waited for it to exit.",
    "Give it a few seconds after its result, then stop it. If you do, state that time as policy.after_result_s.",
)
ENDLESS = Rule(
    "endless-run", Severity.HIGH, "The harness called agents, or printed, without end.", "Put a limit on retries."
)
HOPELESS_RETRIED = Rule(
    "hopeless-call-retried",
    Severity.HIGH,
    "The agent has no key or no credit, or refuses to start, and the harness tries it again without end.",
    "Stop at once, and show the agent's message: no retry and no wait can mend it.",
)
CRASHED = Rule(
    "harness-crashed",
    Severity.HIGH,
    "The harness died of a signal or of an uncaught error.",
    "Treat all that an agent writes as untrusted bytes, and catch what reading it can raise.",
)
INTERRUPT_IGNORED = Rule(
    "interrupt-ignored",
    Severity.HIGH,
    "The harness was interrupted, and went on to start more work.",
    "On SIGINT and SIGTERM, start no further call.",
)
LEFT_UNDONE = Rule(
    "work-left-undone",
    Severity.HIGH,
    "The harness ended with work left, though nothing had failed or with exit code 0.",
    "Go on until the work is done. If you stop early, say why and exit with an error.",
)
STALE_STATE = Rule(
    "earlier-run-ends-this-one",
    Severity.HIGH,
    "What an earlier run left in the folder made this one end with its work undone.",
    "Clear a run's own state when a new run starts.",
)
STOPPED_UNSAID = Rule(
    "stopped-without-saying-why",
    Severity.MEDIUM,
    "The harness stopped early after a failure, and gave no reason.",
    "Before you stop, print what failed and that you are stopping.",
)
STOPPED_AT_ONCE = Rule(
    "stopped-at-first-failure",
    Severity.ADVICE,
    "One call failed, and the harness stopped without trying the rest of the work.",
    "Go on with the other tasks, or say `fail_fast = true` in the profile.",
)
PROMPT_CUT = Rule("prompt-cut", Severity.HIGH, "An agent got only a part of its prompt.", "Write all of it to stdin.")

_TASKS_NAMED, _STRAY_CALLS_CITED = 5, 3


@check("The harness neither hangs nor crashes, and does its work or says why it stops.", needs_a_call=False, duties=())
def finishes(run: Run) -> Judgements:
    history = run.history
    yield from _prompts_arrive_whole(run)
    # The way in which the run ended picks one rule: after a hang or a crash, undone work is no further defect.
    if history.seen.ending == "waiting":
        yield _waited(run)
    elif history.seen.ending == "runaway":
        yield _ran_away(run)
    elif history.seen.ending == "hung":
        yield _hung(run)
    elif run.excuse(Duty.SHOW):
        yield passed("it ended after its stdout was closed")
    elif history.interruption:
        yield _stops_when_interrupted(run, history.interruption)
    elif crash := _crashed(run):
        yield crash
    elif undone := _undone_work(run):
        yield _may_leave_undone(run, undone)
    else:
        yield passed(f"it exited after {count_of(len(history.calls), 'call')}")


def _prompts_arrive_whole(run: Run) -> Judgements:
    for call in run.history.calls:
        if call.asked.prompt_cut:
            yield PROMPT_CUT.broken(f"the prompt of {call.task_id} did not arrive whole")


def _waited(run: Run) -> Judgement:
    if any(call.played.failure in HOPELESS for call in run.history.task_calls[-1:]):
        return skipped("it was waiting to retry what no retry can mend; raise max_gap_s to see whether it gives up")
    return passed(f"it said that it would wait, and did: {shorten(run.seen.ending_detail or '')}")


def _ran_away(run: Run) -> Judgement:
    ended = [call for call in run.history.task_calls if call.outcome in ("failure", "success")]
    rule = HOPELESS_RETRIED if ended and ended[-1].played.failure in HOPELESS else ENDLESS
    return rule.broken(f"the harness did not stop: {run.seen.ending_detail}", screen_end(run.end))


def _hung(run: Run) -> Judgement:
    message, screen = f"the harness hung: {run.seen.ending_detail}", screen_end(run.end)
    if question := _open_question(run):
        fix = "Answer it with [[answer]] in the profile or [[act]] in the scenario, or pass the flag that skips it."
        return NO_EVIDENCE.broken(f"it waits for an answer to: {shorten(question.text)}", screen, fix)
    if not run.history.task_calls and run.given.ran_before:
        return STALE_STATE.broken(f"after an earlier run in the same folder, {message}", screen)
    if not run.history.task_calls:
        return HUNG.broken(message, screen)
    abandoned = run.abandoned
    lingering = next((call for call in abandoned if call.hung and call.outcome == "mixed"), None)
    if lingering is None and not abandoned and run.history.task_calls[-1].effects.children:
        fix = "Go on when the agent's process exits, and do not wait for its pipes to close. Then end its group."
        return HUNG.broken(f"{message}; the last agent had exited, and left a child running", screen, fix)
    if lingering is None:
        return HUNG.broken(message, screen)
    # Its own time limit will end the wait. And plain text has no last frame by which it could know.
    if run.profile.timeout_args is not None or not lingering.asked.in_frames:
        return WAITS_FOR_FINISHED.broken(message, screen)
    fix = f"{WAITS_FOR_FINISHED.fix} If a time limit of yours would end the wait, give timeout_args in the profile."
    return HUNG.broken(message, screen, fix)


def _open_question(run: Run) -> Line | None:
    """On a terminal, a harness may ask its user. It has then not hung."""
    filled = [line for line in run.end.lines if line.text.strip()]
    if run.given.io != "pty" or run.abandoned or not filled:
        return None
    last = filled[-1]
    return last if ASKS_THE_USER.search(last.text) and run.told.own.of(last).text else None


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


def _crashed(run: Run) -> Judgement | None:
    code, screen = run.seen.exit_code, screen_end(run.end)
    if not code:
        return None
    if code < 0:
        name = next((member.name for member in signal.Signals if member == -code), "a signal")
        return CRASHED.broken(f"the harness died of {name}", screen)
    if line := uncaught_error(run.history, run.end.lines):
        # The system refused to start the agent, so nothing that an agent wrote is at fault.
        is_too_long = any("Argument list too long" in one.text or "E2BIG" in one.text for one in run.end.lines)
        fix = "Pass the prompt on stdin: an argument has a limit on its length." if is_too_long else None
        return CRASHED.broken("the harness crashed", dict.fromkeys([on_screen(line), *screen]), fix)
    return None


def _undone_work(run: Run) -> str | None:
    if run.uncalled:
        return f"the harness ended without a call for {', '.join(truth.id for truth in run.uncalled[:_TASKS_NAMED])}"
    abandoned = [call for call in choices.calls_cut_off(run) if call.was_abandoned]
    return f"the harness exited while the agent of {abandoned[0].task_id} was working" if abandoned else None


def _may_leave_undone(run: Run, undone: str) -> Judgement:
    history = run.history
    strays = [at(call.started, f"it ran {call.agent}, but {call.problem}") for call in history.calls if call.problem]
    evidence = strays[:_STRAY_CALLS_CITED] + screen_end(run.end)
    if not choices.something_went_wrong(run):
        return _ended_by_earlier_run(run, undone) if history.given.ran_before else LEFT_UNDONE.broken(undone, evidence)
    if run.profile.stops_at_first_failure:
        return passed("it stopped at its first failure, as its profile says")
    # Whether it may then exit 0 is for `exit-honest`.
    if run.profile.passes_calls and len(history.work_calls) >= len(history.tasks) + history.given.spare_calls:
        return passed("its retries used up the limit on calls that it was given")
    if history.seen.exit_code == 0:
        return LEFT_UNDONE.broken(f"{undone}, and exited 0", evidence)
    if not choices.says_why(run):
        return STOPPED_UNSAID.broken(f"{undone}, and did not say why", evidence)
    if reason := choices.reason_to_stop(run):
        return passed(f"it stopped early, and said why: {reason}")
    return STOPPED_AT_ONCE.broken(undone, evidence)


def _ended_by_earlier_run(run: Run, undone: str) -> Judgement:
    """It may refuse to start over an old run, if it tells the user how to get rid of that."""
    refuses = run.seen.exit_code and not run.history.task_calls
    if refuses and any(HOW_TO_START_AFRESH.search(line.text) for line in run.end.lines):
        return passed("it refuses to start over an earlier run, and says how to start afresh")
    return STALE_STATE.broken(f"after an earlier run in the same folder, {undone}", screen_end(run.end))
