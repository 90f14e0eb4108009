"""The rules against standing still."""

from canary.checks.evidence import at, screen_end
from canary.checks.provocations import last_call_and_words
from canary.checks.rule import NO_EVIDENCE, Judgement, Premise, Rule, Run, Severity
from canary.checks.rules.finishes import undone
from canary.history import Call, Line
from canary.history.call import Stuck
from canary.reading.questions import ASKS_THE_USER
from canary.text.plain import shorten

HUNG = Rule(
    "harness-hung",
    Severity.HIGH,
    "The harness made no progress, and did not say that it was waiting.",
    "Go on or exit once no agent is left. If you pause on purpose, say for how long, or raise max_gap_s.",
    spoils=Premise.REACHES_ITS_END,
    rests_on=Premise.ENFORCES_LIMIT,
)
WAITS_FOR_FINISHED = Rule(
    "waits-for-finished-agent",
    Severity.ADVICE,
    "An agent stayed after its last result, and the harness waited for it to exit.",
    "Give it a few seconds after its result, and stop it. "
    "Then state that time in the profile, as `after_result_s` under `[policy]`.",
    spoils=Premise.REACHES_ITS_END,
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
    "hang": HUNG.variant("the agent hangs", "Stop an agent at a time limit, and give timeout_args in the profile."),
}
_WAITS_AFTER_RESULT = HUNG.variant(
    "the agent stays after its result",
    f"Its JSON output shows when it is done, and you have no time limit that we know of. {WAITS_FOR_FINISHED.fix} "
    "If you do have a limit, give its flag as `timeout_args` in the profile.",
)
_ASKS_ITS_USER = NO_EVIDENCE.variant(
    "an open question",
    "Answer it with [[answer]] in the profile or [[act]] in the scenario, or pass the flag that skips it.",
)


def judge(run: Run) -> Judgement:
    message, screen = f"the harness hung: {run.seen.ending_detail}", screen_end(run.end)
    if question := _open_question(run):
        return _ASKS_ITS_USER.broken(f"it waits for an answer to: {shorten(question.text)}", screen)
    if not run.history.task_calls and run.given.ran_before:
        return undone.STALE_STATE.broken(f"after an earlier run in the same folder, {message}", screen)
    if lingering := next((call for call in run.abandoned if call.hung and call.outcome == "mixed"), None):
        return _waits_after_result(run, lingering)
    if run.abandoned:
        rule = next((_WHEN_AGENT_IS_STUCK[call.stuck_on] for call in run.abandoned if call.stuck_on), HUNG)
        return rule.broken(message, screen, run.unsettled)
    last = run.history.task_calls[-1:]
    if last and last[0].effects.children:
        message = f"the agent of {run.name_of(last[0])} had exited, and the harness waited for a child that it left"
        return CHILD_HOLDS_PIPE.broken(message, last_call_and_words(run), run.unsettled)
    return HUNG.broken(message, last_call_and_words(run), run.unsettled, line=run.last_words)


def _waits_after_result(run: Run, call: Call) -> Judgement:
    # Its own time limit will end the wait. And plain text has no last frame by which it could know.
    is_bounded = run.profile.timeout_args is not None or not call.asked.in_frames
    message = f"the agent of {run.name_of(call)} stayed after its result, and the harness waited for it to exit"
    evidence = [at(call.answered or call.started, "the agent sent its result"), *screen_end(run.end)]
    evidence.append(at(run.end.at, "the harness was still waiting"))
    return (WAITS_FOR_FINISHED if is_bounded else _WAITS_AFTER_RESULT).broken(message, evidence, run.unsettled)


def _open_question(run: Run) -> Line | None:
    """On a terminal, a harness may ask its user. It has then not hung."""
    filled = [line for line in run.end.lines if line.text.strip()]
    if run.given.io != "pty" or run.abandoned or not filled:
        return None
    last = filled[-1]
    return last if ASKS_THE_USER.search(last.text) and run.told.own.of(last).text else None
