"""`exit-honest`: the exit code says whether the run went well."""

from canary.checks.evidence import Evidence, at, screen_end
from canary.checks.rule import Judgement, Judgements, Rule, Run, Severity, check, passed, skipped
from canary.history import Duty, Intervention
from canary.reading.wording import INTERRUPT

_FROM_OUTCOMES = "Derive the exit code from the outcomes."
ZERO_AFTER_FAILURE = Rule(
    "exit-0-after-failure",
    Severity.HIGH,
    "The harness exited 0 although a task was blocked or, in a loop, every call failed.",
    _FROM_OUTCOMES,
)
ZERO_AFTER_INTERRUPT = Rule(
    "exit-0-after-interrupt",
    Severity.HIGH,
    "The harness was interrupted with work left, and exited 0 without a word about it.",
    "After an interrupt, say so and exit with 130.",
)
ZERO_AFTER_ANNOUNCED = Rule(
    "exit-0-after-announced-interrupt",
    Severity.ADVICE,
    "The harness stopped gracefully after an interrupt, and exited 0, so a script that runs it cannot tell.",
    "After an interrupt, exit with 130.",
)
NONZERO_AFTER_SUCCESS = Rule(
    "exit-nonzero-after-success",
    Severity.HIGH,
    "All the work was done, and the harness exited with an error.",
    "Exit 0 when every task is done.",
)


@check("The exit code is non-zero when a task is blocked, and zero when all went well.")
def exit_honest(run: Run) -> Judgements:
    code = run.seen.exit_code
    if code is None and run.exited:
        yield skipped("a server, or a harness that detaches, has no exit code for its tasks")
    elif code is None:
        yield skipped("the harness did not exit")
    elif run.was_killed:
        yield skipped("the harness was killed, and had no say in its exit")
    elif interrupt := run.history.interruption:
        yield _after_interrupt(run, interrupt)
    elif run.failure_of_the_run:
        yield _must_not_be_zero(run, ZERO_AFTER_FAILURE, run.failure_of_the_run)
    elif run.uncalled:
        yield skipped("the harness left tasks out, which `finishes` judges")
    elif not _all_went_well(run):
        yield skipped("mixed outcomes allow any exit code")
    elif code == 0:
        yield passed("it exited 0, and all went well")
    else:
        yield NONZERO_AFTER_SUCCESS.broken(f"it exited {code} although all went well", _evidence(run))


def _after_interrupt(run: Run, interrupt: Intervention) -> Judgement:
    if run.asks_to_confirm_interrupt:
        return skipped("it asks for the interrupt to be confirmed, which the scenario does not do")
    # The user who interrupted it knows, if it says so; and nothing is untrue if it got all the work done.
    is_graceful = run.said_after_interrupt(INTERRUPT) or not run.has_work_left
    rule = ZERO_AFTER_ANNOUNCED if is_graceful else ZERO_AFTER_INTERRUPT
    return _must_not_be_zero(run, rule, f"it was interrupted by {interrupt.kind}")


def _all_went_well(run: Run) -> bool:
    # A loop may take it amiss that it never heard its marker.
    if run.awaits_marker:
        return False
    # A call that we cut short says nothing against a loop that was started again.
    if not run.kind.knows_tasks and not run.excuse(Duty.SEE_THROUGH):
        return run.all_healthy
    return all(truth.state == "done" for truth in run.truths.values())


def _must_not_be_zero(run: Run, rule: Rule, trouble: str) -> Judgement:
    if run.seen.exit_code == 0:
        return rule.broken(f"it exited 0 although {trouble}", _evidence(run))
    return passed(f"it exited {run.seen.exit_code}, and {trouble}")


def _evidence(run: Run) -> list[Evidence]:
    return [*screen_end(run.end), at(run.end.at, f"exit code {run.seen.exit_code}")]
