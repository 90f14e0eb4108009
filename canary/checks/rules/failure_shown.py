"""`failure-shown`: a failure's planted cause reaches the terminal."""

from canary.checks import causes, steps
from canary.checks.evidence import at, on_screen, screen_after
from canary.checks.provocations import place_of_cause
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.history import Duty, Line, TaskTruth
from canary.history.steps import FailedStep
from canary.reading.own_lines import OwnLine
from canary.reading.wording import ABOUT_THE_REPLY

NEVER_SHOWN = Rule(
    "cause-never-shown",
    Severity.MEDIUM,
    "An agent or another step failed and said why, and that never reached the terminal.",
    "When a call fails, print the agent's error, and the start and the end of its stdout and its stderr.",
    spoils=Premise.SHOWS_CAUSE,
    rests_on=Premise.REACHES_ITS_END | Premise.HANDLES_FAILURE,
)
ERASED = Rule(
    "cause-erased",
    Severity.MEDIUM,
    "The cause of a failure was printed, but then painted over, or put where nobody sees it.",
    "Print failures on lines that no repaint touches.",
    spoils=Premise.SHOWS_CAUSE,
)
WRONG_TASK = Rule(
    "cause-under-wrong-task",
    Severity.HIGH,
    "The cause of one task's failure was shown as another task's.",
    "Keep each call's output apart, and print it with the task that it came from.",
    spoils=Premise.SHOWS_CAUSE,
    rests_on=Premise.KNOWS_OUTCOME,
)
_WORK_REFUSED = NEVER_SHOWN.variant(
    "work is refused", "Say why you do not take a successful call's work: for one, which field is off your schema."
)
_HEADING_LINES_MAX = 40  # So far above a cause may the line stand that says whose it is.


@check("Each failure's cause reaches the terminal.", when_silent=causes.NO_CAUSE_PLANTED)
def failure_shown(run: Run) -> Judgements:
    for truth, _ in causes.failures_with_a_cause(run):
        yield _is_shown(run, truth)
    for step in steps.steps_that_owe_a_word(run):
        if step.cause:
            yield _step_is_shown(run, step)
    yield from _dropped_work_is_explained(run)


def _dropped_work_is_explained(run: Run) -> Judgements:
    """A reply off its schema, and the like, have no cause to plant. So we ask for other words than any failure gets."""
    twin = run.failing_twin
    if twin is None or not run.history.did("obstacle") or run.failed_steps or run.excuse(Duty.SEE_THROUGH):
        return
    usual = {own.shape for own in twin.told.own.all}
    for call in {lost.call: run.history.calls[lost.call - 1] for lost in run.left.work_lost or ()}.values():
        troubles = [own for own in run.told.troubles if own.at > call.started]
        gives_a_reason = any(own.shape not in usual or ABOUT_THE_REPLY.search(own.text) for own in troubles)
        if call.ended and troubles and not gives_a_reason:
            evidence = [at(call.ended, "the agent succeeded"), on_screen(troubles[0].line)]
            message = f"it threw away the work of {run.name_of(call)}, and why never reached the terminal"
            yield _WORK_REFUSED.broken(message, evidence, [call.task_id], line=troubles[0].line)


def _step_is_shown(run: Run, step: FailedStep) -> Judgement:
    if line := steps.first_shown(run, step):
        return passed(f"it showed why {step.name} {step.how}", [on_screen(line)])
    if run.seen.ending == "waiting":
        return skipped(f"it was waiting to try {step.name} again")
    rule = NEVER_SHOWN.variant(step.name, f"When {step.name} fails, print what it wrote.", is_about_the_call=False)
    evidence = [steps.how_it_failed(step), *screen_after(run.history, run.end, step.at)]
    trouble = run.told.trouble_after(step.at)
    message = f"why {step.name} {step.how} never reached the terminal"
    return rule.broken(message, evidence, [step.subject], line=trouble.line if trouble else None)


def _is_shown(run: Run, truth: TaskTruth) -> Judgement:
    name = run.name_of_task(truth.id)
    if line := causes.first_shown(run, truth):
        return _under_another_task(run, truth) or passed(f"it showed why {name} failed", [on_screen(line)])
    # An attempt that a retry mends need not be shown.
    if causes.is_still_to_be_retried(run, truth):
        return skipped(f"it was waiting to try {name} again")
    failed = causes.when_it_failed(truth)
    evidence = [causes.how_it_failed(run, truth), *screen_after(run.history, run.end, failed)]
    printed_since = "".join(chunk.text for chunk in run.seen.printed if chunk.at > truth.calls[0].started)
    if truth.task.cause in printed_since:
        return ERASED.broken(f"why {name} failed was printed, but erased or hidden", evidence, [truth.id])
    message, call = f"why {name} failed never reached the terminal", causes.call_with_cause(truth)
    if (place := place_of_cause(call)) and _shows_some_causes(run):
        fix = f"Do not drop {place}. Print both its start and its end when the call fails, and put it in any log."
        rule = NEVER_SHOWN.variant(place, fix, spoils=NEVER_SHOWN.spoils | Premise.READS_ALL_OUTPUT)
        return rule.broken(message, evidence, [truth.id])
    return NEVER_SHOWN.broken(message, evidence, [truth.id], line=run.own_line_after(failed))


def _shows_some_causes(run: Run) -> bool:
    twin = run.failing_twin
    return bool(twin and any(causes.first_shown(twin, truth) for truth, _ in causes.failures_with_a_cause(twin)))


def _under_another_task(run: Run, truth: TaskTruth) -> Judgement | None:
    """Wherever the cause stands, it stands as another task's. One showing that is right, or nobody's, is enough."""
    if not run.own_tasks:
        return None
    rows = list(run.end.flat.rows_with(truth.task.cause))
    if not rows or not all(_others_heading(run, truth, row) for row in rows):
        return None
    heading = _others_heading(run, truth, rows[0])
    assert heading
    evidence = dict.fromkeys(
        [causes.how_it_failed(run, truth), on_screen(heading.line), on_screen(run.end.lines[rows[0]])]
    )
    other = min(run.told.tasks_named_by(heading))
    return WRONG_TASK.broken(
        f"the cause of {truth.id} was shown under {other}", evidence, [truth.id], line=heading.line
    )


def _others_heading(run: Run, truth: TaskTruth, row: int) -> OwnLine | None:
    """The line that gives this row to some other task, if there is one."""
    line = run.end.lines[row]
    if truth.id in run.told.own.ids_in(line.text):
        return None
    heading = _heading_of(run, run.end.lines, row)
    if heading is None:
        return None
    named = run.told.tasks_named_by(heading)
    # The other task's name may be the agent's own word, in a frame that is shown as it came.
    is_agents_word = heading.line is line and named <= _tasks_named_by_agent(run, truth)
    return None if truth.id in named or is_agents_word else heading


def _tasks_named_by_agent(run: Run, truth: TaskTruth) -> set[str]:
    return {task_id for call in truth.calls for line in call.written.lines for task_id in run.told.own.ids_in(line)}


def _heading_of(run: Run, lines: list[Line], index: int) -> OwnLine | None:
    """The line itself if it names a task, or else the last before it that does, if that one reports a failure."""
    for line in reversed(lines[max(0, index - _HEADING_LINES_MAX) : index + 1]):
        own = run.told.own.of(line)
        if run.told.tasks_named_by(own):
            # Output that is passed on as it comes stands under whatever was printed last.
            is_report = own.shape.reads_as_failure and not _agent_ran_between(run, own.line, lines[index])
            return own if line is lines[index] or is_report else None
    return None


def _agent_ran_between(run: Run, heading: Line, line: Line) -> bool:
    """Where an agent writes straight to the screen, we may see its line before we note that it has written."""
    calls = (call for call in run.history.calls if call.started < line.at)
    return any(call.written.cause_at and heading.at < call.written.cause_at for call in calls)
