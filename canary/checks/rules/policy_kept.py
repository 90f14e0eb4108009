"""`policy-kept`: a harness does what the `[policy]` of its profile says that it does."""

from canary.checks.choices import stopped_on_purpose
from canary.checks.evidence import at, screen_end
from canary.checks.rule import Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.checks.rules.finishes import undone
from canary.history import Call, Duty, Moment
from canary.spec.scenario import REASONS_TO_STOP
from canary.text.plain import count_of

NOT_KEPT = Rule(
    "policy-not-kept",
    Severity.HIGH,
    "The profile states a choice under [policy], and the harness does otherwise.",
    "Make the harness do what is stated, or correct the profile.",
    rests_on=Premise.REACHES_ITS_END | Premise.KNOWS_OUTCOME,
)

_EARLY_BY_S = 0.5  # A harness's timer may start a moment before we note the result.


@check(
    "The choices that the profile states under [policy] are the ones that the harness makes.",
    when_silent="the profile states no [policy] that this scenario puts to the test",
    is_about_the_call=False,
)
def policy_kept(run: Run) -> Judgements:
    if run.excuse(Duty.SEE_THROUGH):
        return  # Our own signal overrides its choices.
    policy = run.profile.policy
    if policy.stop_after_failures:
        yield from _stops_after(run, policy.stop_after_failures)
    if policy.retries is not None:
        yield from _retries(run, policy.retries)
    if policy.after_result_s is not None:
        yield from _waits_after_a_result(run, policy.after_result_s)
    if policy.detaches and run.seen.detached:
        yield passed("its command returned while its work went on")
    if policy.markers_needed > 1:
        yield from _waits_for_markers(run, policy.markers_needed)


def _not_kept(key: str) -> Rule:
    return NOT_KEPT.variant(f"policy.{key}", f"Make the harness do what policy.{key} states, or correct the profile.")


def _stops_after(run: Run, limit: int) -> Judgements:
    """No new work starts after so many failures in a row, and it does not stop for fewer."""
    stated = f"policy.stop_after_failures is {limit}"
    reached = _failures_in_a_row_reached(run, limit)
    if reached is None:
        if run.uncalled and stopped_on_purpose(run) and not _may_stop_sooner(run):
            yield _not_kept("stop_after_failures").broken(f"{stated}, but it stopped after fewer", screen_end(run.end))
        return
    calls = run.history.work_calls
    # Beside other running calls, one may have been on its way already.
    is_parallel = any(call.was_running_at(reached) and call.ended != reached for call in calls)
    slack_ms = run.history.in_flight_ms if is_parallel else 0
    if later := [call for call in calls if call.started > reached and call.started.at_ms >= reached.at_ms + slack_ms]:
        evidence = [at(reached, f"failure {limit} in a row"), at(later[0].started, f"{run.name_of(later[0])} began")]
        yield _not_kept("stop_after_failures").broken(f"{stated}, but it went on", evidence)
    elif run.uncalled:
        yield passed(f"it stopped after {count_of(limit, 'failure')} in a row")


def _failures_in_a_row_reached(run: Run, limit: int) -> Moment | None:
    in_a_row = 0
    for ended, failed in sorted(run.kind.settled(run.history, run.truths)):
        in_a_row = in_a_row + 1 if failed else 0
        if in_a_row == limit:
            return ended
    return None


def _may_stop_sooner(run: Run) -> bool:
    """Where no further call could work, as with a bad key; or where the harness may count more failures than we do.

    It may count an agent that gives up, does no work, or exits badly after a success.
    """
    if any(truth.task.expect == "blocked" and truth.state == "done" for truth in run.truths.values()):
        return True
    calls = run.history.task_calls
    return any(
        call.played.failure in REASONS_TO_STOP or call.played.declined or call.outcome == "mixed" for call in calls
    )


def _retries(run: Run, retries: int) -> Judgements:
    """Never more. Fewer only where a retry makes no sense, or where the run has ended."""
    for truth in run.truths.values():
        calls = [call for call in truth.calls if call.phase == "coder"]
        if truth.state != "failed" or not all(call.failed for call in calls):
            continue
        made = len(calls) - 1
        if made > retries or (made < retries and _had_every_reason_to_retry(run, calls)):
            evidence = [at(call.started, f"attempt {call.attempt} began") for call in calls]
            yield _not_kept("retries").broken(
                f"policy.retries is {retries}, but {run.name_of_task(truth.id)} got {made}", evidence, [truth.id]
            )
        elif made == retries:
            yield passed(f"{truth.id} was retried {count_of(retries, 'time')}")


def _had_every_reason_to_retry(run: Run, calls: list[Call]) -> bool:
    if not run.exited or run.uncalled:
        return False
    return all(call.outcome == "failure" and not (call.played.failure or call.played.declined) for call in calls)


def _waits_after_a_result(run: Run, seconds: float) -> Judgements:
    for call in run.history.task_calls:
        if not (call.hung and call.answered and call.ended):
            continue
        waited_s = (call.ended.at_ms - call.answered.at_ms) / 1000
        if seconds - _EARLY_BY_S <= waited_s <= seconds + run.profile.grace_s:
            yield passed(f"it gave an agent {seconds:g} s after its result")
        else:
            evidence = [at(call.answered, "the agent sent its result"), at(call.ended, "it was stopped")]
            yield _not_kept("after_result_s").broken(
                f"policy.after_result_s is {seconds:g}, but the agent stayed {waited_s:.1f} s", evidence
            )


def _waits_for_markers(run: Run, needed: int) -> Judgements:
    """To go on past them is for `order-followed` to report."""
    heard = sum(1 for call in run.history.work_calls if call.played.said_marker)
    if not (heard and run.all_healthy and run.exited):
        return
    if heard < needed and run.profile.agent.may_tick:
        yield skipped("it may have stopped because its plan was all ticked")
    elif heard < needed and run.given.ran_before:
        message = f"after an earlier run in the same folder, it stopped at {count_of(heard, 'marker')} of {needed}"
        yield undone.STALE_STATE.broken(message, screen_end(run.end), line=run.closing_verdict)
    elif heard < needed:
        yield _not_kept("markers_needed").broken(
            f"policy.markers_needed is {needed}, but it stopped after {heard}", screen_end(run.end)
        )
    else:
        yield passed(f"it went on until it had heard the marker {needed} times")
