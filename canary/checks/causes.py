"""What `failure-shown` and `failure-live` both ask: which failures have a cause to show, and where it was shown."""

from canary.checks.evidence import Evidence, at
from canary.checks.provocations import how_it_ended
from canary.checks.run import Run
from canary.history import Call, Line, Moment, Snapshot, TaskTruth
from canary.history.truth import cause_planted
from canary.reading.causes import own_words_line, token_line


def failures_with_a_cause(run: Run) -> list[tuple[TaskTruth, Moment]]:
    failed = (truth for truth in run.truths.values() if truth.state == "failed")
    return [(truth, moment) for truth in failed if (moment := cause_planted(run.history, truth))]


def shown_in(run: Run, snapshot: Snapshot, truth: TaskTruth) -> Line | None:
    return token_line(snapshot, truth) or own_words_line(run.told, snapshot, truth)


def first_shown(run: Run, truth: TaskTruth) -> Line | None:
    found = (shown_in(run, snapshot, truth) for snapshot in run.history.snapshots)
    return min((line for line in found if line), key=lambda line: line.at, default=None)


def how_it_failed(run: Run, truth: TaskTruth) -> Evidence:
    call = call_with_cause(truth)
    if call.outcome != "success" or not call.ended:
        return how_it_ended(run, call)
    return at(call.ended, f"the work of {run.name_of(call)} cannot pass, and its check prints {truth.task.cause}")


def call_with_cause(truth: TaskTruth) -> Call:
    return next((call for call in reversed(truth.calls) if call.written.cause_at and call.ended), truth.calls[-1])


def when_it_failed(truth: TaskTruth) -> Moment:
    """A harness may speak of a failure as soon as it has read the cause."""
    call = call_with_cause(truth)
    return call.written.cause_at or call.ended or call.started


def is_still_to_be_retried(run: Run, truth: TaskTruth) -> bool:
    return run.seen.ending == "waiting" and truth.id in run.own_tasks and truth.calls[-1].outcome == "failure"


NO_CAUSE_PLANTED = "no task ended in a failure with a planted cause"
