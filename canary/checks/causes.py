"""What `failure-shown` and `failure-live` both ask: which failures have a cause to show, and where it was shown."""

from canary.checks.evidence import Evidence, at
from canary.checks.run import Run
from canary.history import Line, Moment, Snapshot, TaskTruth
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


def how_it_failed(truth: TaskTruth) -> Evidence:
    assert truth.settled
    what = "ended, with work that cannot pass" if truth.calls[-1].outcome == "success" else "failed"
    return at(truth.settled, f"the agent of {truth.id} {what}; the planted cause is {truth.task.cause}")


def is_still_to_be_retried(run: Run, truth: TaskTruth) -> bool:
    return run.seen.ending == "waiting" and truth.id in run.own_tasks and truth.calls[-1].outcome == "failure"


NO_CAUSE_PLANTED = "no task ended in a failure with a planted cause"
