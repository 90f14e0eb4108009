"""`finishes`: the engine neither hangs nor crashes, and does the work that it was given."""

import signal

from canary.checks.evidence import at, on_screen, screen_end
from canary.checks.rule import Check, Judgement, Judgements, Rule, passed
from canary.checks.run import Run
from canary.checks.uncaught import uncaught_error
from canary.model.finding import Severity
from canary.model.truth import TaskTruth

_GO_ON = "Go on with the other tasks, or say `fail_fast = true` in the profile."
HUNG = Rule(
    "harness-hung",
    Severity.HIGH,
    "The harness made no progress, and did not say that it was waiting.",
    "Read both streams while the agent runs, and close its stdin. For a slow engine, raise max_gap_s.",
)
ENDLESS = Rule(
    "endless-run", Severity.HIGH, "The harness called agents, or printed, without end.", "Put a limit on retries."
)
CRASHED = Rule(
    "harness-crashed",
    Severity.HIGH,
    "The harness died of a signal or of an uncaught error.",
    "Treat all that an agent writes as untrusted bytes, and catch what reading it can raise.",
)
LEFT_OUT = Rule("work-left-undone", Severity.HIGH, "The harness ended as if it were done, with work left.", _GO_ON)
PROMPT_CUT = Rule("prompt-cut", Severity.HIGH, "An agent got only a part of its prompt.", "Write all of it to stdin.")

_TASKS_NAMED, _STRAY_CALLS_CITED = 5, 3


def finishes(run: Run) -> Judgements:
    # After a hang or a crash, work that is left undone is no further defect.
    if problem := _did_not_end(run):
        yield problem
    elif interrupt := run.history.interrupted:
        yield passed(f"it stopped after {interrupt.act}")  # To die of the signal, even with a traceback, is to stop.
    elif problem := _crashed(run) or _left_work_undone(run):
        yield problem
    else:
        yield from _prompts_arrive_whole(run)
        yield passed(f"it exited after {len(run.history.calls)} calls")


def _did_not_end(run: Run) -> Judgement | None:
    history, screen = run.history, screen_end(run.end)
    if history.ending == "runaway":
        return ENDLESS.broken(f"the engine did not stop: {history.ending_detail}", screen)
    if history.ending != "hung":
        return None
    fix = None
    if any(call.hung and call.outcome == "mixed" for call in history.calls):
        fix = "An agent may stay after its last result. Give it a few seconds, then stop it."
    return HUNG.broken(f"the engine hung: {history.ending_detail}", screen, fix)


def _crashed(run: Run) -> Judgement | None:
    code, screen = run.history.exit_code, screen_end(run.end)
    if not code:
        return None
    if code < 0:
        name = next((member.name for member in signal.Signals if member == -code), "a signal")
        return CRASHED.broken(f"the engine died of {name}", screen)
    if line := uncaught_error(run.history, run.end.lines):
        return CRASHED.broken("the engine crashed", dict.fromkeys([on_screen(line), *screen]))
    return None


def _left_work_undone(run: Run) -> Judgement | None:
    history, screen = run.history, screen_end(run.end)
    if run.profile.fail_fast and any(_went_wrong(truth) for truth in run.truths.values()):
        return None
    if run.uncalled:
        names = ", ".join(truth.id for truth in run.uncalled[:_TASKS_NAMED])
        strays = [at(c.started, f"it ran {c.agent}, but {c.problem}") for c in history.calls if c.problem]
        return LEFT_OUT.broken(f"the engine ended without a call for {names}", strays[:_STRAY_CALLS_CITED] + screen)
    for number in history.abandoned:
        call = history.calls[number - 1]
        if call.task_id and not call.hung and not history.acts:
            return LEFT_OUT.broken(f"the engine exited while the agent of {call.task_id} was working", screen)
    return None


def _went_wrong(truth: TaskTruth) -> bool:
    return truth.blocked or truth.task.expect == "blocked" or any(call.outcome != "success" for call in truth.calls)


def _prompts_arrive_whole(run: Run) -> Judgements:
    for call in run.history.calls:
        if call.prompt_cut:
            yield PROMPT_CUT.broken(f"the prompt of {call.task_id} did not arrive whole")


FINISHES = Check(
    "finishes",
    "The engine neither hangs nor crashes, and makes the calls that the scenario needs.",
    finishes,
    [HUNG, ENDLESS, CRASHED, LEFT_OUT, PROMPT_CUT],
)
