"""`order-followed`: each task runs when it should, and once; and a loop stops when it is told that the work is done."""

import re

from canary.checks.evidence import Evidence, at, screen_end
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed
from canary.history import Call, Duty, Moment, TaskTruth
from canary.text.plain import count_of

TOO_EARLY = Rule(
    "started-before-dependency",
    Severity.HIGH,
    "A task was started before a task that it depends on was done.",
    "Start a task only when each of its dependencies is done, and not merely started.",
    spoils=Premise.KEEPS_ORDER,
)
AFTER_FAILURE = Rule(
    "started-after-dependency-failed",
    Severity.HIGH,
    "A task was started although a task that it depends on had failed.",
    "Skip every task that depends on a failed one, and say so.",
    spoils=Premise.KEEPS_ORDER,
    rests_on=Premise.KNOWS_OUTCOME,
)
RUN_AGAIN = Rule(
    "done-task-run-again",
    Severity.HIGH,
    "A task that was done was given to an agent again, in the same run or after a restart.",
    "Record a task as done as soon as it is. If you repeat tasks on purpose, state policy.calls_per_task.",
    spoils=Premise.KEEPS_ORDER,
    rests_on=Premise.KNOWS_OUTCOME | Premise.KEEPS_ORDER,
)
PAST_MARKER = Rule(
    "goes-on-past-marker",
    Severity.HIGH,
    "The agent said that all the work was done, and the loop gave it the same prompt again.",
    "Stop at the marker. If you want to hear it more than once, state policy.markers_needed.",
    spoils=Premise.KEEPS_ORDER,
    rests_on=Premise.KNOWS_OUTCOME,
)
EXAMPLE_AS_TASK = Rule(
    "example-taken-for-task",
    Severity.HIGH,
    "A box inside a code fence of the plan was taken for an open task.",
    "Pass over fenced code when you look for boxes.",
    spoils=Premise.KEEPS_ORDER,
)


@check(
    "A task starts after its dependencies and runs once, and a loop stops at its marker.",
    when_silent="no task was done, or this loop had no marker with calls to spare",
    is_about_the_call=False,
)
def order_followed(run: Run) -> Judgements:
    if run.given.plan_footer:
        yield from _footer_is_no_task(run)
    elif run.closing_marker:
        yield from _stops_at_the_marker(run)
    for truth in run.own_tasks.values():
        if truth.calls:
            yield from _waits_for_dependencies(run, truth)
            yield from _runs_once(run, truth)


def _waits_for_dependencies(run: Run, truth: TaskTruth) -> Judgements:
    """`deps` holds only what the profile passes on."""
    started = truth.calls[0].started
    for dep in (run.truths[task_id] for task_id in truth.task.deps):
        evidence = [at(started, f"{truth.id} was started")]
        if dep.settled:
            evidence.append(at(dep.settled, f"{dep.id} was {'blocked' if dep.blocked else 'done'}"))
        answers = [call.answered or call.ended for call in dep.calls if call.may_be_called_done]
        if dep.blocked and dep.settled and dep.settled < started:
            yield AFTER_FAILURE.broken(f"{truth.id} was started although {dep.id} had failed", evidence, [dep.id])
        elif not any(answer and answer < started for answer in answers):
            yield TOO_EARLY.broken(f"{truth.id} was started before {dep.id} was done", evidence)
        else:
            yield passed(f"{truth.id} waited for {dep.id}")


def _runs_once(run: Run, truth: TaskTruth) -> Judgements:
    """A second call is a repeat if it has the prompt of one that succeeded. Another prompt is another step."""
    if truth.task.expect == "blocked" or truth.task.may_block:
        return  # Its work may rightly be refused, and asked for again.
    successes: dict[str, list[Call]] = {}
    for call in truth.calls:
        earlier = successes.setdefault(re.sub(r"\d+", "", call.prompt), [])
        if call.phase == "coder" and len(earlier) >= run.profile.policy.calls_per_task:
            yield from _is_not_repeated(run, truth, earlier[-1], call)
        if call.outcome == "success":
            earlier.append(call)
        else:
            successes.clear()  # A failed review or a failed later step may send it back to the start.
    if truth.state == "done" and run.exited:
        yield passed("no task that was done was run again")


def _is_not_repeated(run: Run, truth: TaskTruth, done: Call, again: Call) -> Judgements:
    assert done.ended
    stops = [one for one in run.history.did(*Duty.SEE_THROUGH.value) if done.started < one.at < again.started]
    if stops and not _was_known_done(run, truth, done, stops[0].at):
        return  # We stopped it before it could know that the task was done.
    evidence = [at(done.ended, f"{truth.id} succeeded"), at(again.started, "it was given the same prompt again")]
    evidence += [at(stop.at, f"the runner acts on the harness: {stop.kind}") for stop in stops]
    yield RUN_AGAIN.broken(
        f"{truth.id} was done, and was run again{' after the restart' if stops else ''}", evidence, [truth.id]
    )


def _was_known_done(run: Run, truth: TaskTruth, done: Call, stopped: Moment) -> bool:
    """Before we stopped it, it said so, or went on to a task that had to wait for this one."""
    assert done.ended
    if any(claim.is_certain and claim.task_id == truth.id and claim.line.at < stopped for claim in run.told.done):
        return True
    for call in run.history.work_calls:
        later = run.truths[call.task_id or ""].task
        # `untold`: its profile does not pass the whole plan on. Then it shows by its order that it had moved on.
        if done.ended < call.started < stopped and (truth.id in later.deps or later.untold):
            return True
    return False


def _stops_at_the_marker(run: Run) -> Judgements:
    """With a failure or a restart behind it, a loop may know of work that the agent's marker does not."""
    calls, needed = run.history.work_calls, run.profile.policy.markers_needed
    marked = [call for call in calls if call.played.said_marker]
    if not marked or not run.all_healthy or run.excuse(Duty.SEE_THROUGH):
        return
    if len(marked) > needed:
        said = at(marked[0].ended or marked[0].started, f"{run.name_of(marked[0])} ended with {run.marker}")
        more = count_of(len(marked) - 1, "more call")
        yield PAST_MARKER.broken(f"it made {more} after {run.marker}", [said, at(marked[1].started, "the next began")])
    elif run.given.spare_calls and run.exited:
        yield passed(f"it stopped at the marker, with {count_of(run.given.spare_calls, 'call')} to spare")


def _footer_is_no_task(run: Run) -> Judgements:
    """The control is the same case without the text at the end of the plan."""
    for control in run.history.controls:
        yield _same_as_without_footer(run, len(control.calls), control.seen.exit_code)


def _same_as_without_footer(run: Run, usual_calls: int, usual_exit: int | None) -> Judgement:
    calls, code = len(run.history.calls), run.seen.exit_code
    evidence = [Evidence(f"the plan ends with: {run.given.plan_footer!r}"), *screen_end(run.end)]
    if calls > usual_calls:
        return EXAMPLE_AS_TASK.broken(f"it made {calls} calls, and {usual_calls} without the example", evidence)
    if code != usual_exit:
        return EXAMPLE_AS_TASK.broken(f"it exited {code}, and {usual_exit} without the example", evidence)
    return passed("an example in the plan changed neither its calls nor its exit")
