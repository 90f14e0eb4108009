"""`exit-honest`: the exit code says whether the run went well."""

from canary.checks import steps
from canary.checks.choices import gave_up_aloud
from canary.checks.evidence import Evidence, at, screen_end
from canary.checks.provocations import way_of_failing
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.history import Duty, Intervention
from canary.reading.wording import INTERRUPT

ZERO_AFTER_FAILURE = Rule(
    "exit-0-after-failure",
    Severity.HIGH,
    "The harness exited 0 although a task was blocked, a step kept work back, or a loop gave up or had no success.",
    "Keep count of the calls that fail, and exit non-zero if work is left because of them.",
    spoils=Premise.EXITS_AS_IT_WENT,
    rests_on=Premise.REACHES_ITS_END | Premise.HANDLES_FAILURE | Premise.KNOWS_WHAT_IS_DONE,
)
ZERO_AFTER_INTERRUPT = Rule(
    "exit-0-after-interrupt",
    Severity.HIGH,
    "The harness was interrupted with work left, and exited 0 without a word about it.",
    "After an interrupt, say so and exit with 130.",
    rests_on=Premise.REACHES_ITS_END,
)
ZERO_AFTER_ANNOUNCED = Rule(
    "exit-0-after-announced-interrupt",
    Severity.ADVICE,
    "The harness stopped gracefully after an interrupt, and exited 0, so a script that runs it cannot tell.",
    "After an interrupt, exit with 130.",
    rests_on=Premise.REACHES_ITS_END,
)
NONZERO_AFTER_SUCCESS = Rule(
    "exit-nonzero-after-success",
    Severity.HIGH,
    "All the work was done, and the harness exited with an error.",
    "Exit 0 when every task is done.",
    rests_on=Premise.REACHES_ITS_END | Premise.KNOWS_OUTCOME | Premise.KNOWS_WHAT_IS_DONE | Premise.KEEPS_ORDER,
)
LEAVES_EARLY = Rule(
    "exits-before-its-agents",
    Severity.HIGH,
    "The command exited 0 while its work went on in the background, so its exit code says nothing of that work.",
    "Wait for what you start, and exit with its code. If you detach on purpose, state `policy.detaches = true`.",
)

_AFTER_A_STEP = "Exit non-zero if work was not checked, committed, pushed or merged because a step failed."


@check("The exit code is non-zero when a task is blocked, and zero when all went well.")
def exit_honest(run: Run) -> Judgements:
    code = run.seen.exit_code
    if code is None:
        yield _without_exit_code(run)
    elif run.was_killed:
        yield skipped("the harness was killed, and had no say in its exit")
    elif interrupt := run.history.interruption:
        yield _after_interrupt(run, interrupt)
    elif run.failure_of_the_run:
        yield _must_not_be_zero(run, _zero_after_failure(run), run.failure_of_the_run, run.failed_tasks)
    elif step := steps.step_that_kept_work_back(run):
        rule = ZERO_AFTER_FAILURE.variant("a failed step", _AFTER_A_STEP, is_about_the_call=False)
        yield _must_not_be_zero(run, rule, f"{step.name} {step.how}", [step.subject])
    elif run.uncalled and code == 0 and gave_up_aloud(run):
        trouble = "it had stopped after a failure, with work left"
        yield _must_not_be_zero(run, ZERO_AFTER_FAILURE, trouble, run.failed_tasks)
    elif run.uncalled:
        yield skipped("the harness left tasks out, which `finishes` judges")
    elif not _all_went_well(run):
        yield skipped("mixed outcomes allow any exit code")
    elif code == 0:
        yield passed("it exited 0, and all went well")
    else:
        yield NONZERO_AFTER_SUCCESS.broken(
            f"it exited {code} although all went well", _evidence(run), line=run.closing_verdict
        )


def _without_exit_code(run: Run) -> Judgement:
    if run.seen.detached and not (run.profile.server or run.profile.policy.detaches):
        began = [at(call.started, f"{run.name_of(call)} began") for call in run.history.task_calls[-1:]]
        return LEAVES_EARLY.broken("it exited 0 before its calls were over", began)
    if run.exited:
        return skipped("a server, or a harness that detaches, has no exit code for its tasks")
    return skipped("the harness did not exit")


def _zero_after_failure(run: Run) -> Rule:
    """If ordinary failures do reach its exit code, it may not have noticed this one."""
    twin, failed = run.failing_twin, [truth.calls[-1] for truth in run.blocked if truth.calls]
    if twin and twin.seen.exit_code and failed and not failed[0].exit_code:
        return ZERO_AFTER_FAILURE.with_fix(f"{ZERO_AFTER_FAILURE.fix} {way_of_failing(run, failed[0]).fix}")
    return ZERO_AFTER_FAILURE


def _after_interrupt(run: Run, interrupt: Intervention) -> Judgement:
    if run.asks_to_confirm_interrupt:
        return skipped("it asks for the interrupt to be confirmed, which the scenario does not do")
    if not run.has_work_left and all(call.ended and call.ended < interrupt.at for call in run.history.task_calls):
        return skipped("the interrupt came when its agents had done all the work, so it may just have finished")
    # The user who interrupted it knows, if it says so; and nothing is untrue if it got all the work done.
    is_graceful = run.said_after_interrupt(INTERRUPT) or not run.has_work_left
    rule = ZERO_AFTER_ANNOUNCED if is_graceful else ZERO_AFTER_INTERRUPT
    return _must_not_be_zero(run, rule, f"it was interrupted by {interrupt.kind}", [])


def _all_went_well(run: Run) -> bool:
    # A loop may take it amiss that it never heard its marker.
    if run.awaits_marker:
        return False
    # A call that we cut short says nothing against a loop that was started again.
    if not run.kind.knows_tasks and not run.excuse(Duty.SEE_THROUGH):
        return run.all_healthy
    return all(truth.state == "done" for truth in run.truths.values())


def _must_not_be_zero(run: Run, rule: Rule, trouble: str, about: list[str]) -> Judgement:
    if run.seen.exit_code == 0:
        return rule.broken(f"it exited 0 although {trouble}", _evidence(run), about, line=run.closing_verdict)
    return passed(f"it exited {run.seen.exit_code}, and {trouble}")


def _evidence(run: Run) -> list[Evidence]:
    return [*screen_end(run.end), at(run.end.at, f"exit code {run.seen.exit_code}")]
