"""`failure-shown` and `failure-live`: a failure's planted cause reaches the terminal, and in time."""

from canary.checks.evidence import Evidence, at, hold_ended, on_screen, screen_end
from canary.checks.no_hold import no_hold
from canary.checks.rule import NO_EVIDENCE, Check, Judgement, Judgements, Rule, passed
from canary.checks.run import Run
from canary.model.finding import Severity
from canary.model.history import Line, Moment, Snapshot
from canary.model.timeline import Highlights
from canary.model.truth import TaskTruth, cause_planted

NEVER_SHOWN = Rule(
    "cause-never-shown",
    Severity.MEDIUM,
    "An agent failed and said why, and that never reached the terminal.",
    "When an agent fails, print its error text and the end of both of its streams.",
)
ERASED = Rule(
    "cause-erased",
    Severity.MEDIUM,
    "The cause of a failure was printed, but then painted over, or put where nobody sees it.",
    "Print failures on lines that no repaint touches.",
)
SHOWN_LATE = Rule(
    "cause-shown-late",
    Severity.MEDIUM,
    "The cause of a failure was not on screen while the run went on.",
    "Print the cause when the task fails, and flush: on a pipe, nothing does that for you.",
)


def failure_shown(run: Run) -> Judgements:
    for truth, _ in _failures_with_a_cause(run):
        yield _is_shown(run, truth)


def _is_shown(run: Run, truth: TaskTruth) -> Judgement:
    if line := _first_shown(run, truth):
        return passed(f"the cause of {truth.id} was shown", [on_screen(line)])
    evidence = [_failure(truth), *screen_end(run.end)]
    printed_since = "".join(chunk.text for chunk in run.history.printed if chunk.at > truth.calls[0].started)
    if truth.task.cause in printed_since:
        return ERASED.broken(f"the cause of {truth.id} was printed, but erased or hidden", evidence)
    return NEVER_SHOWN.broken(f"the cause of {truth.id} never reached the terminal", evidence)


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
    if not snapshots:
        return _no_hold_after_last_failure(run, truth)
    evidence = [_failure(truth), *screen_end(snapshots[-1]), hold_ended(snapshots[-1])]
    if late := _first_shown(run, truth):
        message = f"the cause of {truth.id} was shown only after the hold ended"
        return SHOWN_LATE.broken(message, [*evidence, on_screen(late)], highlights=Highlights(late=[late]))
    return SHOWN_LATE.broken(f"the cause of {truth.id} was not on screen while the run went on", evidence)


def _no_hold_after_last_failure(run: Run, truth: TaskTruth) -> Judgement:
    """An engine that waits longer than the grace before a retry has outlasted the hold, and may or may not be late."""
    first = truth.calls[0]
    between_attempts = run.snapshots_after(first.ended)
    if between_attempts and first.outcome == "failure" and not run.history.acts:
        last = between_attempts[-1]
        message = f"the hold ran out between two attempts of {truth.id}, with no cause shown; raise grace_s"
        return NO_EVIDENCE.broken(message, [*screen_end(last), hold_ended(last), _failure(truth)])
    return no_hold(run, f"after {truth.id} last failed")


def _failures_with_a_cause(run: Run) -> list[tuple[TaskTruth, Moment]]:
    failed = (truth for truth in run.truths.values() if truth.state == "failed")
    return [(truth, moment) for truth in failed if (moment := cause_planted(run.history, truth))]


def _shown_in(run: Run, snapshot: Snapshot, truth: TaskTruth) -> Line | None:
    """A token that was on screen before the agent started came from the plan, and proves nothing."""
    return snapshot.flat.find(truth.task.cause, truth.calls[0].started)


def _first_shown(run: Run, truth: TaskTruth) -> Line | None:
    found = (_shown_in(run, snapshot, truth) for snapshot in run.history.snapshots)
    return min((line for line in found if line), key=lambda line: line.at, default=None)


def _failure(truth: TaskTruth) -> Evidence:
    assert truth.settled
    what = "ended, with work that cannot pass" if truth.calls[-1].outcome == "success" else "failed"
    return at(truth.settled, f"the agent of {truth.id} {what}; the planted cause is {truth.task.cause}")


_NO_FAULT = "no task ended in a failure with a planted cause"
FAILURE_SHOWN = Check(
    "failure-shown", "Each failure's cause reaches the terminal.", failure_shown, [NEVER_SHOWN, ERASED], _NO_FAULT
)
FAILURE_LIVE = Check(
    "failure-live",
    "Each failure's cause is on screen while the run is still going.",
    failure_live,
    [SHOWN_LATE],
    _NO_FAULT,
    live=True,
)
