"""When a harness may stop before its work is done, and what a live check then says. These choices are no defects."""

from canary.checks.evidence import at
from canary.checks.rule import NO_EVIDENCE, Judgement, skipped
from canary.checks.run import Run
from canary.history import Call, Duty, Moment, TaskTruth
from canary.reading.wording import LIMIT_REACHED
from canary.spec import HOPELESS
from canary.spec.scenario import LIMITS_THAT_RESET, REASONS_TO_STOP

SEVERAL_FAILURES = 2


def reason_to_stop(run: Run) -> str | None:
    """What has happened that makes an early stop reasonable, whatever the profile says."""
    calls = run.history.task_calls
    if failure := next((call.played.failure for call in calls if call.played.failure in REASONS_TO_STOP), None):
        return f"an agent failed with {failure}"
    if any(call.played.declined for call in calls):
        return "an agent said that it gave up"
    if _most_failures_in_a_row(run.history.work_calls) >= SEVERAL_FAILURES:
        return "several calls had failed in a row"
    return None


def something_went_wrong(run: Run) -> bool:
    return any(_went_wrong(run, truth) for truth in run.truths.values())


def says_why(run: Run) -> bool:
    """It shows a failure's cause, or has words of its own for one."""
    causes = (truth.task.cause for truth in run.truths.values() if any(call.written.cause_at for call in truth.calls))
    if any(cause in run.end.flat.text for cause in causes):
        return True
    healthy = run.told.healthy
    return any(own.shape.reads_as_failure or (healthy and healthy.has_new_words(own)) for own in run.told.new_lines)


def gave_up_aloud(run: Run) -> bool:
    """Its last call failed, and it stopped there and said so. Only its exit code can then be wrong."""
    last_calls = run.history.work_calls[-1:]
    return any(call.failed for call in last_calls) and not has_used_up_its_calls(run) and says_why(run)


def has_used_up_its_calls(run: Run) -> bool:
    history = run.history
    calls_made = len(history.work_calls) + len(history.unplaced_calls)
    return run.profile.passes_calls and calls_made >= len(history.tasks) + history.given.spare_calls


def counts_on_from_the_earlier_run(run: Run) -> bool:
    """The calls of both runs add up to its limit, and it says that it has reached that."""
    history = run.history
    calls_made = run.given.earlier_calls + len(history.work_calls)
    is_at_limit = run.profile.passes_calls and calls_made == len(history.tasks) + history.given.spare_calls
    opening = run.told.healthy.opening if run.told.healthy else set()
    after_calls = (own for own in run.told.own.all if all(call.started < own.at for call in history.work_calls))
    return is_at_limit and any(LIMIT_REACHED.search(own.line.text) for own in after_calls if own.shape not in opening)


def stopped_on_purpose(run: Run) -> bool:
    """Whether the run has ended early after a failure, so that what it never got to is not held against it."""
    if not run.exited or not something_went_wrong(run):
        return False
    if run.profile.stops_at_first_failure:
        return True
    return bool(run.uncalled or calls_cut_off(run)) and run.seen.exit_code != 0 and says_why(run)


def left_before_its_review(run: Run, truth: TaskTruth) -> bool:
    """At a usage limit or with a bad key, a harness may stop with a task whose reviewer it could not start."""
    history = run.history
    if not any(call.played.failure in (*HOPELESS, *LIMITS_THAT_RESET) for call in history.task_calls):
        return False
    if not run.exited or history.seen.exit_code == 0 or not says_why(run):
        return False
    # We know of reviewers only where the profile tells the seats apart.
    if not run.profile.agent.seat_env or any(call.phase == "review" for call in truth.calls):
        return False
    return all(block.fields.get("taskId") != truth.id for block in run.matches(run.profile.terminal.done))


def calls_cut_off(run: Run) -> list[Call]:
    """The working agents that the harness's exit left behind, or that it stopped after some other had failed."""
    history = run.history
    if run.excuse(Duty.SEE_THROUGH):
        return []
    first_failure = min((call.ended for call in history.task_calls if call.failed and call.ended), default=None)
    stopped = [call for call in history.task_calls if call.outcome == "stopped" and not call.hung]
    return [call for call in stopped if call.was_abandoned or _was_stopped_after(run, call, first_failure)]


def _was_stopped_after(run: Run, call: Call, failure: Moment | None) -> bool:
    """And no other agent was started after that."""
    if failure is None or call.ended is None or call.ended <= failure:
        return False
    return not any(other.started > call.ended for other in run.history.task_calls)


def _went_wrong(run: Run, truth: TaskTruth) -> bool:
    if truth.blocked or any(call.played.declined or call.outcome in ("failure", "mixed") for call in truth.calls):
        return True
    # In a loop, a call that ends normally without its work is no failure, unless the harness takes it for one.
    is_doubtful = truth.task.expect == "blocked" and bool(truth.calls)
    return is_doubtful and (truth.state != "done" or not run.history.ended_without_error)


def _most_failures_in_a_row(calls: list[Call]) -> int:
    most = in_a_row = 0
    for call in sorted(calls, key=lambda call: call.ended or call.started):
        if call.failed:
            in_a_row += 1
        elif call.outcome == "success":
            in_a_row = 0
        most = max(most, in_a_row)
    return most


def no_hold(run: Run, when: str) -> Judgement:
    if run.profile.stops_at_first_failure or stopped_on_purpose(run):
        return skipped(f"no agent was on hold {when}, as the harness stops after such a failure")
    if _harness_cut_the_last_hold_short(run):
        hold = run.history.holds[-1]
        began = at(hold.began, f"{hold.task_id} went on hold")
        return NO_EVIDENCE.broken("the harness ended the held agent, or exited, before we could look", [began])
    return skipped(f"no agent was on hold {when}")


def _harness_cut_the_last_hold_short(run: Run) -> bool:
    history = run.history
    if not history.holds or history.holds[-1].snapshot:
        return False
    # Under a time limit, or after our own signal, it was asked to.
    was_asked_to = run.given.time_limit_s or run.excuse(Duty.SEE_THROUGH) or run.excuse(Duty.ACCEPT_WORK)
    return run.exited and not was_asked_to
