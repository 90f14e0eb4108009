"""The rules against treating a healthy agent as a failed one."""

import itertools

from canary.checks.choices import calls_cut_off, stopped_on_purpose
from canary.checks.evidence import at, on_screen, screen_after
from canary.checks.provocations import how_it_ended, long_argument, odd_output
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity
from canary.checks.rules.verdict_honest.limits import invented_limit
from canary.history import Call, Duty, Line, Moment, TaskTruth
from canary.history.timeline import Highlights
from canary.history.truth import may_refuse
from canary.reading.told import Told
from canary.text.plain import duration, shorten

KILLED = Rule(
    "healthy-agent-killed",
    Severity.HIGH,
    "An agent that was working, and within its limits, was stopped.",
    "Let an agent run until it exits or its time is up, whatever it writes on the way.",
    spoils=Premise.KNOWS_OUTCOME,
    rests_on=Premise.STAYS_ALIVE,
)
CUT_OFF = Rule(
    "long-call-cut-off",
    Severity.ADVICE,
    "An agent was still at work, and a time limit of the harness's own stopped it.",
    "Limit how long an agent is silent, and not how long it works. Or choose a default that a long task fits in. "
    "Claude is silent until its end, unless you ask for `--output-format stream-json`.",
    spoils=Premise.KNOWS_OUTCOME,
)
CALLED_FAILED = Rule(
    "healthy-call-called-failed",
    Severity.HIGH,
    "A call that succeeded was reported as a failure.",
    "Judge a call by its exit code and by whether its result is an error, and not by words in its text.",
    spoils=Premise.KNOWS_OUTCOME,
    rests_on=Premise.STAYS_ALIVE | Premise.KNOWS_OUTCOME | Premise.KEEPS_TEXT_APART,
)
WRONG_TASK = Rule(
    "wrong-task-blamed",
    Severity.HIGH,
    "One task failed, and the harness reported another as the one that did.",
    "Carry each call's task along with its result, and do not look it up by position.",
    spoils=Premise.KNOWS_OUTCOME | Premise.HANDLES_FAILURE,
    rests_on=Premise.KEEPS_TEXT_APART,
)

_KILLED_IN_SILENCE = KILLED.variant(
    "a silence", "Count idle time from the last output, and not while a tool call is open."
)

_SAME_MOMENT_MS = 250
_OWN_LIMIT_S = 60  # An agent that is stopped after so long has met a limit that someone chose.
_SILENCE_MS = 500  # No timer is shorter. An agent that is stopped sooner was stopped for what it wrote.


def judge(run: Run) -> Judgements:
    yield from _healthy_agents_are_not_killed(run)
    # A limit that is not there has a rule of its own.
    if invented_limit(run):
        return
    blamed = _blamed_by_the_profiles_patterns(run) or _blamed_in_its_own_words(run)
    for task_id, line in blamed.items():
        if run.truths[task_id].state == "done" and not run.truths[task_id].task.sentinel:
            yield _blames(run, run.truths[task_id], line)
    if not blamed and run.all_healthy:
        yield from _a_healthy_run_has_no_failure(run)
    elif not blamed:
        yield from _no_healthy_call_gets_the_words_of_a_failed_one(run)


def _healthy_agents_are_not_killed(run: Run) -> Judgements:
    """A harness may stop an agent that hangs or is out of time. It may not stop one that is working."""
    if not run.exited:
        return  # The stop was ours.
    for call in run.history.task_calls:
        if call.outcome == "stopped" and call.ended and not _may_be_stopped(run, call):
            yield _killed(run, call, call.ended)


def _killed(run: Run, call: Call, died: Moment) -> Judgement:
    last_said = call.written.said[-1:]
    evidence = [at(said.at, f"the agent said: {shorten(said.text)}") for said in last_said]
    evidence += [at(died, "it died"), *screen_after(run.history, run.end, died)]
    if (worked_s := (died.at_ms - call.started.at_ms) / 1000) >= _OWN_LIMIT_S - 1 and not run.given.idle_limit_s:
        message = f"it stopped the agent of {run.name_of(call)} after {duration(worked_s)} of work"
        return CUT_OFF.broken(message, evidence, [call.task_id])
    if died.at_ms - (last_said[0].at if last_said else call.started).at_ms >= _SILENCE_MS:
        rule = _KILLED_IN_SILENCE
    else:
        rule = KILLED.variant(*odd) if (odd := odd_output([call])) else KILLED
    return rule.broken(f"it killed the healthy agent of {run.name_of(call)}", evidence, [call.task_id])


def _may_be_stopped(run: Run, call: Call) -> bool:
    task = run.truths[call.task_id or ""].task
    if call.hung or (run.given.time_limit_s and not _went_with_a_hanging_one(run, call)):
        return True
    if may_refuse(run.history, task.id):
        return True
    # The sentinel waits as long as we like, and this other agent was on its way to failing.
    if task.sentinel or task.expect == "blocked":
        return True
    # It went with the whole run, which `finishes` judges.
    return call.was_abandoned or (call in calls_cut_off(run) and stopped_on_purpose(run))


def _went_with_a_hanging_one(run: Run, call: Call) -> bool:
    """It was stopped when another's time was up, long before its own, and the run went on."""
    assert call.ended
    calls, half_limit_ms = run.history.task_calls, (run.given.time_limit_s or 0) * 1000 / 2
    if not any(later.started > call.ended for later in calls):
        return False  # The limit may be that of the whole run.
    return any(
        other.hung
        and other.ended
        and abs(other.ended.at_ms - call.ended.at_ms) < _SAME_MOMENT_MS
        and call.started.at_ms - other.started.at_ms > half_limit_ms
        for other in calls
    )


def _blamed_by_the_profiles_patterns(run: Run) -> dict[str, Line]:
    """By task. A block is about the whole task, and any other line may be about one attempt that did fail."""
    blamed = {}
    for claim in run.told.failed:
        if claim.is_certain and claim.task_id and _never_failed(run.truths[claim.task_id]):
            blamed[claim.task_id] = claim.line
    for block in run.matches(run.profile.terminal.block):
        truth = run.truths.get(block.fields.get("taskId") or "")
        if truth and truth.state == "done":
            blamed[truth.id] = block.lines[0]
    return blamed


def _blamed_in_its_own_words(run: Run) -> dict[str, Line]:
    """A new line of failure names one healthy task, while a task that did fail is named by none."""
    if run.told.healthy is None or run.profile.terminal.failed or not _unblamed_failures(run):
        return {}
    blamed = {}
    for own in run.told.failure_lines:
        named = run.told.tasks_named_by(own)
        if len(named) == 1 and _never_failed(run.truths[task_id := named.pop()]):
            blamed[task_id] = own.line
    return blamed


def _never_failed(truth: TaskTruth) -> bool:
    # In a loop, a call that does no work may be called a failure.
    did_no_work = truth.task.expect == "blocked"
    return truth.state == "done" and not did_no_work and not any(call.may_be_called_failed for call in truth.calls)


def _unblamed_failures(run: Run) -> list[TaskTruth]:
    blamed = {claim.task_id for claim in run.told.failed if claim.is_certain}
    blamed |= {block.fields.get("taskId") for block in run.matches(run.profile.terminal.block)}
    if not run.profile.terminal.failed:
        blamed |= {task_id for own in run.told.failure_lines for task_id in run.told.tasks_named_by(own)}
    return [truth for truth in run.truths.values() if truth.state == "failed" and truth.id not in blamed]


def _blames(run: Run, truth: TaskTruth, line: Line) -> Judgement:
    name = run.name_of(truth.calls[-1])
    if unblamed := _unblamed_failures(run):
        message = f"it said that {name} failed, but it was {run.name_of(unblamed[0].calls[-1])} that did"
        about = [truth.id, *(one.id for one in unblamed)]
        return WRONG_TASK.broken(message, [on_screen(line)], about, line=line, highlights=Highlights(untrue=[line]))
    return _called_failed(run, f"it reported {name} as failed, although its agent succeeded", line, truth.calls)


def _called_failed(run: Run, message: str, line: Line, calls: list[Call]) -> Judgement:
    """`calls` are those that it may mean."""
    odd, twin = long_argument(run) or odd_output(calls), run.history.twin
    fails_every_call = twin is not None and Told(twin).matches("failed")
    rule = CALLED_FAILED.variant(*odd) if odd and not fails_every_call else CALLED_FAILED
    if line == run.last_words and not run.uncalled:
        # Only its closing words are wrong, as they would be if it had missed its marker.
        rule = rule._replace(spoils=Premise.KNOWS_WHAT_IS_DONE, rests_on=rule.rests_on | Premise.KEEPS_ORDER)
    ended = [how_it_ended(run, call) for call in calls if call.ended and call.started < line.at][-1:]
    about = [call.task_id for call in calls]
    return rule.broken(message, [*ended, on_screen(line)], about, line=line, highlights=Highlights(untrue=[line]))


def _a_healthy_run_has_no_failure(run: Run) -> Judgements:
    """A warning is no verdict. New words of failure are one only if the harness also acts on them."""
    message, calls = "it reported a call as failed, although every agent succeeded", run.history.task_calls
    if run.told.failed:
        yield _called_failed(run, message, run.told.failed[0].line, calls)
    elif run.told.healthy and run.told.failure_lines and _acts_as_after_a_failure(run):
        yield _called_failed(run, message, run.told.failure_lines[0].line, calls)


def _no_healthy_call_gets_the_words_of_a_failed_one(run: Run) -> Judgements:
    """The line is one that the failing twin prints. It names the call, and comes before the next one."""
    twin, calls = run.failing_twin, run.history.work_calls
    if twin is None or run.profile.terminal.failed or run.excuse(Duty.ACCEPT_WORK):
        return
    words_for_failed = {own.shape for own in twin.told.failure_lines}
    lines = [own for own in run.told.failure_lines if own.shape in words_for_failed]
    for call, next_call in itertools.pairwise(calls):
        if not (call.ended and _never_failed(run.truths[call.task_id or ""])):
            continue
        for own in lines:
            if run.names(own, call) and call.ended < own.at < next_call.started:
                message = f"it reported {run.name_of(call)} as failed, although its agent succeeded"
                yield _called_failed(run, message, own.line, [call])


def _acts_as_after_a_failure(run: Run) -> bool:
    """It exits with an error where the twin does not, or leaves out a line of success that the twin has."""
    healthy = run.told.healthy
    assert healthy
    # A run that leaves work undone, or never hears its marker, has that reason to exit with an error.
    is_asserted = any(assertion.asks_for_error_exit for assertion in run.history.script.assertions)
    has_a_reason = run.uncalled or run.awaits_marker or is_asserted
    if run.seen.exit_code and healthy.twin.seen.exit_code == 0 and not has_a_reason:
        return True
    for shape in healthy.after_each_call:
        # A loop may close its last call otherwise, so the twin too may have fewer such lines than calls.
        missing_in_twin = max(0, len(healthy.twin.work_calls) - healthy.counts[shape])
        missing_here = len(run.history.work_calls) - sum(1 for own in run.told.own.all if own.shape == shape)
        if run.exited and missing_here > missing_in_twin:
            return True
    return False
