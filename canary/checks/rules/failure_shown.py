"""`failure-shown` and `failure-live`: a failure's planted cause reaches the terminal, and in time."""

from canary.checks.evidence import Evidence, at, hold_ended, on_screen, screen_end
from canary.checks.no_hold import no_hold
from canary.checks.rule import NO_EVIDENCE, Check, Judgement, Judgements, Rule, passed, skipped
from canary.checks.run import Run
from canary.findings.result import Severity
from canary.history.history import Line, Moment, Snapshot
from canary.history.timeline import Highlights
from canary.history.truth import TaskTruth, cause_planted
from canary.reading.causes import own_words_line, token_line
from canary.reading.own_lines import OwnLine
from canary.reading.wording import announced_wait_s

NEVER_SHOWN = Rule(
    "cause-never-shown",
    Severity.MEDIUM,
    "An agent failed and said why, and that never reached the terminal.",
    "When an agent fails, print its error text and the start and the end of both of its streams.",
)
ERASED = Rule(
    "cause-erased",
    Severity.MEDIUM,
    "The cause of a failure was printed, but then painted over, or put where nobody sees it.",
    "Print failures on lines that no repaint touches.",
)
WRONG_TASK = Rule(
    "cause-under-wrong-task",
    Severity.HIGH,
    "The cause of one task's failure was shown as another task's.",
    "Keep each call's output apart, and print it with the task that it came from.",
)
SHOWN_LATE = Rule(
    "cause-shown-late",
    Severity.MEDIUM,
    "The cause of a failure was not on screen while the run went on.",
    "Print the cause when the task fails, and flush: on a pipe, nothing does that for you.",
)

_HEADING_LINES_MAX = 40  # So far above a cause may the line stand that says whose it is.


def failure_shown(run: Run) -> Judgements:
    for truth, _ in _failures_with_a_cause(run):
        yield _is_shown(run, truth)


def _is_shown(run: Run, truth: TaskTruth) -> Judgement:
    if line := _first_shown(run, truth):
        return _under_another_task(run, truth) or passed(f"the cause of {truth.id} was shown", [on_screen(line)])
    # An attempt that a retry mends need not be shown.
    if _is_still_to_be_retried(run, truth):
        return skipped(f"it was waiting to try {truth.id} again")
    evidence = [_failure(truth), *screen_end(run.end)]
    printed_since = "".join(chunk.text for chunk in run.history.printed if chunk.at > truth.calls[0].started)
    if truth.task.cause in printed_since:
        return ERASED.broken(f"the cause of {truth.id} was printed, but erased or hidden", evidence)
    return NEVER_SHOWN.broken(f"the cause of {truth.id} never reached the terminal", evidence)


def _under_another_task(run: Run, truth: TaskTruth) -> Judgement | None:
    """Wherever the cause stands, it stands as another task's. One showing that is right, or nobody's, is enough."""
    if run.is_loop:
        return None
    rows = list(run.end.flat.rows_with(truth.task.cause))
    if not rows or not all(_others_heading(run, truth, row) for row in rows):
        return None
    heading = _others_heading(run, truth, rows[0])
    assert heading
    evidence = dict.fromkeys([_failure(truth), on_screen(heading.line), on_screen(run.end.lines[rows[0]])])
    other = min(run.told.tasks_named_by(heading))
    return WRONG_TASK.broken(f"the cause of {truth.id} was shown under {other}", evidence)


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
    return {task_id for call in truth.calls for line in call.wrote for task_id in run.told.own.ids_in(line)}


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
    return any(call.cause_written and heading.at < call.cause_written < line.at for call in run.history.calls)


def failure_live(run: Run) -> Judgements:
    for truth, planted in _failures_with_a_cause(run):
        yield _is_live(run, truth, planted)


def _is_live(run: Run, truth: TaskTruth, planted: Moment) -> Judgement:
    # What was seen live was seen live, even between two attempts.
    for snapshot in run.snapshots_after(planted):
        if line := _shown_in(run, snapshot, truth):
            return passed(f"the cause of {truth.id} was shown live", [on_screen(line), hold_ended(snapshot)])
    # It is demanded only once the task has failed for good: until then, a retry may mend it.
    snapshots = run.snapshots_after(truth.settled)
    if not snapshots or _is_still_to_be_retried(run, truth):
        return _no_hold_after_last_failure(run, truth)
    evidence = [_failure(truth), *screen_end(snapshots[-1]), hold_ended(snapshots[-1])]
    if late := _first_shown(run, truth):
        message = f"the cause of {truth.id} was shown only after the hold ended"
        return SHOWN_LATE.broken(message, [*evidence, on_screen(late)], highlights=Highlights(late=[late]))
    return SHOWN_LATE.broken(f"the cause of {truth.id} was not on screen while the run went on", evidence)


def _is_still_to_be_retried(run: Run, truth: TaskTruth) -> bool:
    return run.history.ending == "waiting" and not run.is_loop and truth.calls[-1].outcome == "failure"


def _no_hold_after_last_failure(run: Run, truth: TaskTruth) -> Judgement:
    """A harness that waits longer than the grace before a retry has outlasted the hold, and may or may not be late."""
    if run.history.ending == "waiting" and (line := _shown_in(run, run.end, truth)):
        return passed(f"the cause of {truth.id} was shown while the harness waited", [on_screen(line)])
    first = truth.calls[0]
    between_attempts = run.snapshots_after(first.ended)
    if between_attempts and first.outcome == "failure" and not run.history.acts:
        last = between_attempts[-1]
        if any(announced_wait_s(run.told.own.of(line).text) for line in last.lines if line.at > first.started):
            return skipped(f"the hold ran out while it waited, as it had said, to try {truth.id} again")
        message = f"the hold ran out between two attempts of {truth.id}, with no cause shown; raise grace_s"
        return NO_EVIDENCE.broken(message, [*screen_end(last), hold_ended(last), _failure(truth)])
    return no_hold(run, f"after {truth.id} last failed")


def _failures_with_a_cause(run: Run) -> list[tuple[TaskTruth, Moment]]:
    failed = (truth for truth in run.truths.values() if truth.state == "failed")
    return [(truth, moment) for truth in failed if (moment := cause_planted(run.history, truth))]


def _shown_in(run: Run, snapshot: Snapshot, truth: TaskTruth) -> Line | None:
    return token_line(snapshot, truth) or own_words_line(run.told, snapshot, truth)


def _first_shown(run: Run, truth: TaskTruth) -> Line | None:
    found = (_shown_in(run, snapshot, truth) for snapshot in run.history.snapshots)
    return min((line for line in found if line), key=lambda line: line.at, default=None)


def _failure(truth: TaskTruth) -> Evidence:
    assert truth.settled
    what = "ended, with work that cannot pass" if truth.calls[-1].outcome == "success" else "failed"
    return at(truth.settled, f"the agent of {truth.id} {what}; the planted cause is {truth.task.cause}")


_NO_FAULT = "no task ended in a failure with a planted cause"
FAILURE_SHOWN = Check(
    "failure-shown",
    "Each failure's cause reaches the terminal.",
    failure_shown,
    [NEVER_SHOWN, ERASED, WRONG_TASK],
    _NO_FAULT,
)
FAILURE_LIVE = Check(
    "failure-live",
    "Each failure's cause is on screen while the run is still going.",
    failure_live,
    [SHOWN_LATE],
    _NO_FAULT,
    live=True,
)
