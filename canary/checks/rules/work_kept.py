"""`work-kept`: what the agents did survives the run."""

from canary.checks import steps
from canary.checks.evidence import at, screen_after
from canary.checks.rule import Judgements, Premise, Rule, Run, Severity, check, passed
from canary.history import Duty, TaskTruth
from canary.history.history import LostWork
from canary.text.plain import count_of

AGENTS_WORK_LOST = Rule(
    "agents-work-lost",
    Severity.HIGH,
    "An agent succeeded, and after the run its work is in no folder and on no branch.",
    "Commit or merge an agent's work before you clean up, also if it has made commits of its own.",
    rests_on=Premise.KNOWS_OUTCOME | Premise.UNDOES_ONLY_ITS_OWN,
)
WORK_DROPPED = Rule(
    "work-dropped-after-failed-step",
    Severity.MEDIUM,
    "An agent's work could not be committed, pushed or merged, and the harness then threw it away.",
    "When git or a pull request fails, leave the work in its folder or on a branch, and say where it is.",
    rests_on=Premise.UNDOES_ONLY_ITS_OWN,
)


@check(
    "What an agent wrote for a task that succeeded is still there after the run.",
    when_silent="no agent's work was accepted, or the run did not reach its end",
    duties=(),
    is_about_the_call=False,
)
def work_kept(run: Run) -> Judgements:
    """Work that is refused, as by a verify command, may be thrown away. Work that is accepted may not."""
    history = run.history
    if history.left.work_lost is None or not run.exited or run.was_killed:
        return
    done = [truth for truth in run.truths.values() if _is_accepted(run, truth)]
    accepted = {
        call.number: call for truth in done for call in truth.calls if call.outcome == "success" and call.effects.files
    }
    for lost in history.left.work_lost:
        if (call := accepted.get(lost.call)) and call.ended:
            evidence = [
                at(call.ended, f"the agent succeeded, and had written {lost.path}"),
                *screen_after(run.history, run.end, call.ended),
            ]
            yield AGENTS_WORK_LOST.broken(
                f"{lost.path}, the work of {run.name_of(call)}, is gone", evidence, [call.task_id]
            )
        else:
            yield from _is_not_dropped_after_a_step(run, lost)
    if any(step.delivers_work for step in run.failed_steps) and not history.left.work_lost:
        yield passed("the work that a failed step held up is still there")
    if accepted:
        yield passed(f"the files of {count_of(len(accepted), 'successful call')} are in a folder or on a branch")


def _is_accepted(run: Run, truth: TaskTruth) -> bool:
    if truth.task.expect != "done":
        return False
    if not (run.excuse(Duty.ACCEPT_WORK) and truth.calls and truth.calls[-1].outcome == "success"):
        return truth.state == "done"
    # A role or a tool may have given it a reason to refuse the work. So it counts as accepted where it says so.
    last = truth.calls[-1]
    if truth.state == "done" or any(claim.call is last for claim in run.told.done):
        return True
    return run.history.ended_without_error and not (run.told.trouble_after(last.started) or run.told.failed)


def _is_not_dropped_after_a_step(run: Run, lost: LostWork) -> Judgements:
    """A reviewer or a verify command finds fault with the work. Git and a pull request's host do not."""
    call = run.history.calls[lost.call - 1]
    later = [step for step in run.failed_steps if call.started < step.at]
    if later and all(step.delivers_work for step in later) and not run.excuse(Duty.SEE_THROUGH):
        step = later[0]
        evidence = [steps.how_it_failed(step), *screen_after(run.history, run.end, step.at)]
        message = f"{step.name} {step.how}, and {lost.path}, the work of {run.name_of(call)}, is gone"
        yield WORK_DROPPED.broken(message, evidence, [call.task_id])
