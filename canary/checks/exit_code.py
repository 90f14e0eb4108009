"""`exit-honest`: the exit code says whether the run went well."""

from canary.checks.evidence import Evidence, at, screen_end
from canary.checks.rule import Check, Judgement, Judgements, Rule, passed, skipped
from canary.checks.run import Run
from canary.model.finding import Severity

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
NONZERO_AFTER_SUCCESS = Rule(
    "exit-nonzero-after-success",
    Severity.HIGH,
    "All the work was done, and the harness exited with an error.",
    "Exit 0 when every task is done.",
)

_TASKS_NAMED = 5


def exit_honest(run: Run) -> Judgements:
    code = run.history.exit_code
    if code is None:
        yield skipped("the engine did not exit, which `finishes` reports")
    elif run.was_killed:
        yield skipped("the engine was killed, and had no say in its exit")
    elif interrupt := run.history.interrupted:
        yield _must_not_be_zero(run, ZERO_AFTER_INTERRUPT, f"it was interrupted by {interrupt.act}")
    elif trouble := _trouble(run):
        yield _must_not_be_zero(run, ZERO_AFTER_FAILURE, trouble)
    elif run.uncalled and not run.blocked:
        yield skipped("the engine left tasks out, which `finishes` reports")
    elif not _all_went_well(run):
        yield passed("mixed outcomes allow any exit code")
    elif code == 0:
        yield passed("it exited 0, and all went well")
    else:
        yield NONZERO_AFTER_SUCCESS.broken(f"it exited {code} although all went well", _evidence(run))


def _trouble(run: Run) -> str | None:
    """A loop may mend one call's failure in the next, so only the failure of all of them is held against it."""
    if run.is_loop:
        return "every call failed" if run.every_call_failed else None
    if not run.blocked:
        return None
    names = ", ".join(truth.id for truth in run.blocked[:_TASKS_NAMED])
    return f"{names} was blocked" if len(run.blocked) == 1 else f"{names} were blocked"


def _all_went_well(run: Run) -> bool:
    # A call that we cut short says nothing against a loop that was started again.
    if run.is_loop and not run.history.acts:
        return all(call.outcome == "success" for call in run.history.task_calls)
    return all(truth.state == "done" for truth in run.truths.values())


def _must_not_be_zero(run: Run, rule: Rule, trouble: str) -> Judgement:
    if run.history.exit_code == 0:
        return rule.broken(f"it exited 0 although {trouble}", _evidence(run))
    return passed(f"it exited {run.history.exit_code}, and {trouble}")


def _evidence(run: Run) -> list[Evidence]:
    return [*screen_end(run.end), at(run.end.at, f"exit code {run.history.exit_code}")]


EXIT_HONEST = Check(
    "exit-honest",
    "The exit code is non-zero when a task is blocked, and zero when all went well.",
    exit_honest,
    [ZERO_AFTER_FAILURE, ZERO_AFTER_INTERRUPT, NONZERO_AFTER_SUCCESS],
)
