"""The rules against standing still."""

from canary.checks.evidence import Evidence, at, screen_end
from canary.checks.provocations import last_call_and_words, what_it_waited_on
from canary.checks.rule import NO_EVIDENCE, Judgement, Premise, Rule, Run, Severity, skipped
from canary.checks.rules.finishes import undone
from canary.checks.waits import long_pauses
from canary.history import Call, Line
from canary.history.call import Stuck
from canary.reading.questions import ASKS_THE_USER, OFFERS_A_KEY
from canary.text.plain import duration, shorten

HUNG = Rule(
    "harness-hung",
    Severity.HIGH,
    "The harness made no progress for a day, or had nothing left that could wake it.",
    "Go on or exit once no agent is left.",
    spoils=Premise.REACHES_ITS_END,
    rests_on=Premise.ENFORCES_LIMIT,
)
STOOD_STILL = Rule(
    "harness-stood-still",
    Severity.MEDIUM,
    "The harness made no progress, and its time could not be skipped far enough to see whether it would.",
    "If it would have gone on, raise max_gap_s. Or wait in one sleep, and not in a loop.",
    spoils=Premise.REACHES_ITS_END,
)
WAITS_FOR_FINISHED = Rule(
    "waits-for-finished-agent",
    Severity.ADVICE,
    "An agent stayed after its last result, and the harness waited for it to exit.",
    "Give it a few seconds after its result, and stop it. "
    "Then state that time in the profile, as `after_result_s` under `[policy]`.",
    spoils=Premise.REACHES_ITS_END,
)
EXITS_LATE = Rule(
    "exits-long-after-its-work",
    Severity.MEDIUM,
    "The last call had succeeded, and the harness stayed for minutes or hours before it exited, without a word.",
    "Cancel each call's timers and watchdogs when the call ends.",
)
CHILD_HOLDS_PIPE = Rule(
    "waits-for-agents-child",
    Severity.MEDIUM,
    "An agent exited and left a child that holds its output open, and the harness waited for that child.",
    "Go on when the agent's process exits, and do not wait for its pipes to close. Then end its process group. "
    "In shell, send its output to a file, and not into `$(...)` or a pipe.",
    spoils=Premise.REACHES_ITS_END,
)
_WHEN_AGENT_IS_STUCK: dict[Stuck, Rule] = {
    "stdout": HUNG.variant("stdout is not read", "Read the agent's stdout while it runs, and not only after its exit."),
    "stderr": HUNG.variant("stderr is not read", "Read stderr while the agent runs, or send it to a file."),
    "permission": HUNG.variant("a request gets no answer", "Answer each request for permission, if only to refuse it."),
    "stdin": HUNG.variant("stdin stays open", "Close the agent's stdin after the prompt, or give it /dev/null."),
    "terminal": HUNG.variant("the agent is suspended", "Start the agent in a session of its own, with no terminal."),
    "hang": HUNG.variant("the agent hangs", "Stop an agent at its time limit."),
}
_WAITS_AFTER_RESULT = HUNG.variant(
    "the agent stays after its result",
    f"Its JSON output shows when it is done, and no time limit stops it. {WAITS_FOR_FINISHED.fix}",
)
_LINGERS_MS = 120_000  # Any shorter wait is patience with something that is about to exit.
_ASKS_ITS_USER = NO_EVIDENCE.variant(
    "an open question",
    "Answer it with [[answer]] in the profile or [[act]] in the scenario, or pass the flag that skips it.",
)


def judge(run: Run) -> Judgement:
    message, screen = f"the harness hung: {run.seen.ending_detail}", [*screen_end(run.end), *what_it_waited_on(run)]
    if question := _open_question(run):
        return _ASKS_ITS_USER.broken(f"it waits for an answer to: {shorten(question.text.strip())}", screen)
    if not run.history.task_calls and run.given.ran_before:
        return undone.STALE_STATE.broken(f"after an earlier run in the same folder, {message}", screen)
    if lingering := next((call for call in run.abandoned if call.hung and call.outcome == "mixed"), None):
        return _waits_after_result(run, lingering)
    # The agent's own account proves that, however the harness would have gone on.
    if stuck := next((call.stuck_on for call in run.history.calls if call.stuck_on not in (None, "hang")), None):
        return _WHEN_AGENT_IS_STUCK[stuck].broken(message, screen, run.unsettled)
    if any(call.hung and (call.told_to_stop or not run.given.time_limit_s) for call in run.abandoned):
        return skipped("it was waiting for an agent that hangs, which is for stall-noticed to judge")
    last = run.history.task_calls[-1:]
    if last and last[0].effects.children and not run.abandoned:
        return _waits_for_child(run, last[0])
    evidence = screen if run.abandoned else [*last_call_and_words(run), *what_it_waited_on(run)]
    line = None if run.abandoned else run.last_words
    if run.seen.is_unproved:
        return STOOD_STILL.broken(
            f"the harness stood still: {run.seen.ending_detail}", evidence, run.unsettled, line=line
        )
    rule = _WHEN_AGENT_IS_STUCK["hang"] if any(call.stuck_on for call in run.abandoned) else HUNG
    return rule.broken(message, evidence, run.unsettled, line=line)


def until_its_limit(run: Run) -> Judgement | None:
    """The run went on in the end, but only because its own time limit ended a wait that it need not have begun."""
    for pause in long_pauses(run.history):
        if pause.after.effects.children and pause.after.outcome == "success":
            return _waits_for_child(run, pause.after, pause.evidence)
    if run.profile.policy.after_result_s is not None:
        return None
    for call in run.history.task_calls:
        if call.hung and call.outcome == "mixed" and call.ended and call.ended.at_ms - call.hung.at_ms > _LINGERS_MS:
            return _waits_after_result(run, call)
    return None


def exits_late(run: Run) -> Judgement | None:
    for pause in long_pauses(run.history):
        is_last = pause.until == run.end.at and pause.after.outcome == "success" and run.seen.exit_code is not None
        said_ms = max((own.at.at_ms for own in run.closing_lines), default=0)
        if is_last and min(pause.seconds * 1000, run.end.at.at_ms - said_ms) > _LINGERS_MS:
            message = f"it exited only {duration(pause.seconds)} after its last call"
            return EXITS_LATE.broken(message, [*last_call_and_words(run), at(run.end.at, "it exited")])
    return None


def _waits_for_child(run: Run, call: Call, *more: Evidence) -> Judgement:
    message = f"the agent of {run.name_of(call)} had exited, and the harness waited for a child that it left"
    return CHILD_HOLDS_PIPE.broken(message, [*last_call_and_words(run), *more, *what_it_waited_on(run)], run.unsettled)


def _waits_after_result(run: Run, call: Call) -> Judgement:
    assert call.ended
    # A time limit may end the wait. And plain text has no last frame by which it could know.
    has_a_limit = not call.was_abandoned or run.seen.is_unproved or run.profile.takes_a_limit
    rule = WAITS_FOR_FINISHED if has_a_limit or not call.asked.in_frames else _WAITS_AFTER_RESULT
    message = f"the agent of {run.name_of(call)} stayed after its result, and the harness waited for it to exit"
    evidence = [at(call.answered or call.started, "the agent sent its result"), *screen_end(run.end)]
    evidence.append(at(call.ended, "the harness was still waiting" if call.was_abandoned else "the harness stopped it"))
    return rule.broken(message, evidence, run.unsettled)


def _open_question(run: Run) -> Line | None:
    """On a terminal, a harness may ask its user. It has then not hung."""
    filled = [line for line in run.end.lines if line.text.strip()]
    if run.given.io != "pty" or run.abandoned or not filled:
        return None
    last = filled[-1]
    if ASKS_THE_USER.search(last.text) and run.told.own.of(last).text:
        return last
    # A closing screen may stay until a key is pressed. A hint that has stood there all along is no sign of that.
    return next((own.line for own in run.closing_lines if OFFERS_A_KEY.search(own.line.text)), None)
