"""`failure-shown` and `failure-live`: a failure's planted cause reaches the terminal, and in time."""

from canary.checks.common import at, combine, hold_ended, no_hold, on_screen, screen_end, snapshots_after
from canary.model.finding import Finding
from canary.model.history import History, Line, Moment
from canary.model.truth import TaskTruth, cause_planted, task_truths

_NO_FAULT = "no task ended in a failure with a planted cause"


def _planted(history: History) -> list[tuple[TaskTruth, Moment]]:
    failed = (truth for truth in task_truths(history).values() if truth.state == "failed")
    return [(truth, moment) for truth in failed if (moment := cause_planted(history, truth))]


def _first_shown(history: History, truth: TaskTruth) -> Line | None:
    found = (snapshot.flat.find(truth.task.cause, truth.calls[0].started) for snapshot in history.snapshots)
    return min((line for line in found if line), key=lambda line: line.at, default=None)


def _failure(truth: TaskTruth) -> str:
    assert truth.settled
    what = "ended, with work that cannot pass" if truth.calls[-1].outcome == "success" else "failed"
    return at(truth.settled, f"the agent of {truth.id} {what}; the planted cause is {truth.task.cause}")


def failure_shown(history: History) -> Finding:
    return combine([_shown(history, truth) for truth, _ in _planted(history)], _NO_FAULT)


def _shown(history: History, truth: TaskTruth) -> Finding:
    if line := _first_shown(history, truth):
        return Finding.passed(f"the cause of {truth.id} was shown", [on_screen(line)])
    assert history.last_snapshot
    evidence = [_failure(truth), *screen_end(history.last_snapshot)]
    if truth.task.cause in "".join(chunk.text for chunk in history.printed if chunk.at > truth.calls[0].started):
        message = f"the cause of {truth.id} was printed, but erased or hidden"
        return Finding.failed(message, evidence, "Print failures on lines that no repaint touches.")
    advice = "When an agent fails, print its error text and the end of both of its streams."
    return Finding.failed(f"the cause of {truth.id} never reached the terminal", evidence, advice)


def failure_live(history: History) -> Finding:
    return combine([_live(history, truth, planted) for truth, planted in _planted(history)], _NO_FAULT)


def _live(history: History, truth: TaskTruth, planted: Moment) -> Finding:
    for snapshot in snapshots_after(history, planted):  # Even between retries: what was seen live was seen live.
        if line := snapshot.flat.find(truth.task.cause, truth.calls[0].started):
            return Finding.passed(f"the cause of {truth.id} was shown live", [on_screen(line), hold_ended(snapshot)])
    if not (snapshots := snapshots_after(history, truth.settled)):
        retried = truth.calls[0].outcome == "failure" and not history.acts
        if retried and (early := snapshots_after(history, truth.calls[0].ended)):
            message = f"the hold ran out between two attempts of {truth.id}, with no cause shown; raise grace_s"
            return Finding.unknown(message, [*screen_end(early[-1]), hold_ended(early[-1]), _failure(truth)])
        return no_hold(history, f"after {truth.id} last failed")
    evidence = [_failure(truth), *screen_end(snapshots[-1]), hold_ended(snapshots[-1])]
    advice = "Print the cause when the task fails, and flush: on a pipe, nothing does that for you."
    if late := _first_shown(history, truth):
        message = f"the cause of {truth.id} was shown only after the hold ended"
        return Finding.failed(message, [*evidence, on_screen(late)], advice)
    return Finding.failed(f"the cause of {truth.id} was not on screen while the run went on", evidence, advice)
