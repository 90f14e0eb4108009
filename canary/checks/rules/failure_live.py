"""`failure-live`: a failure's planted cause is on screen while the run is still going."""

from canary.checks import causes, steps
from canary.checks.choices import no_hold
from canary.checks.evidence import hold_ended, on_screen, screen_after
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.checks.waits import long_pauses
from canary.history import Duty, Line, Moment, TaskTruth
from canary.history.steps import FailedStep
from canary.history.timeline import Highlights
from canary.text.plain import duration

SHOWN_LATE = Rule(
    "cause-shown-late",
    Severity.MEDIUM,
    "The cause of a failure was not on screen while the run went on.",
    "Print the cause when the task fails, and flush: on a pipe, nothing does that for you.",
    spoils=Premise.SHOWS_AT_ONCE,
    rests_on=Premise.REACHES_ITS_END | Premise.HANDLES_FAILURE | Premise.SHOWS_CAUSE,
)


@check(
    "Each failure's cause is on screen while the run is still going.", when_silent=causes.NO_CAUSE_PLANTED, live=True
)
def failure_live(run: Run) -> Judgements:
    for truth, planted in causes.failures_with_a_cause(run):
        yield _shown_after_a_long_pause(run, truth) or _is_live(run, truth, planted)
    for step in steps.steps_that_owe_a_word(run):
        if step.cause:
            yield _step_is_live(run, step)


def _step_is_live(run: Run, step: FailedStep) -> Judgement:
    holds = [snapshot for hold, snapshot in run.held if run.is_due(hold, step.at)]
    for snapshot in holds:
        if line := steps.cause_shown_in(snapshot, step):
            return passed(f"it showed live why {step.name} {step.how}", [on_screen(line), hold_ended(snapshot)])
    if not holds:
        return skipped(f"no agent was on hold after {step.name} {step.how}")
    late = steps.first_shown(run, step)
    rule = SHOWN_LATE.variant(step.name, f"Print the error of {step.name} when it fails.", is_about_the_call=False)
    evidence = [steps.how_it_failed(step), hold_ended(holds[-1]), *([on_screen(late)] if late else [])]
    message = f"why {step.name} {step.how} was not on screen while the run went on"
    return rule.broken(message, evidence, [step.subject], line=late)


def _shown_after_a_long_pause(run: Run, truth: TaskTruth) -> Judgement | None:
    """Though it be before the next call, that is not live."""
    line = causes.first_shown(run, truth) if run.seen.last_snapshot else None
    if line is None:
        return None
    for pause in long_pauses(run.history):
        assert pause.after.ended
        late_s = (line.at.at_ms - pause.after.ended.at_ms) / 1000
        if pause.after is truth.calls[-1] and late_s > pause.seconds / 2 and not _was_painted_before(run, truth, line):
            message = f"why {run.name_of_task(truth.id)} failed was shown only {duration(late_s)} later"
            evidence, marked = [causes.how_it_failed(run, truth), on_screen(line)], Highlights(late=[line])
            return SHOWN_LATE.broken(message, evidence, [truth.id], line=line, highlights=marked)
    return None


def _was_painted_before(run: Run, truth: TaskTruth, line: Line) -> bool:
    """A screen that is painted over may have shown it all through the pause."""
    earlier_ms = line.at.at_ms - 1000
    texts = (one.text for one in run.seen.vanished if one.at.at_ms < earlier_ms)
    printed = "".join(chunk.text for chunk in run.seen.printed if chunk.at.at_ms < earlier_ms)
    return truth.task.cause in printed or any(truth.task.cause in text for text in texts)


def _is_live(run: Run, truth: TaskTruth, planted: Moment) -> Judgement:
    name = run.name_of_task(truth.id)
    # What was seen live was seen live, even between two attempts.
    for snapshot in run.snapshots_after(planted):
        if line := causes.shown_in(run, snapshot, truth):
            return passed(f"it showed live why {name} failed", [on_screen(line), hold_ended(snapshot)])
    # It is demanded only once the task has failed for good: until then, a retry may mend it.
    snapshots = run.snapshots_after(truth.settled)
    if not snapshots or causes.is_still_to_be_retried(run, truth):
        return _no_hold_after_last_failure(run, truth, name)
    shown = screen_after(run.history, snapshots[-1], causes.when_it_failed(truth))
    evidence = [causes.how_it_failed(run, truth), *shown, hold_ended(snapshots[-1])]
    if late := causes.first_shown(run, truth):
        message, marked = f"why {name} failed was shown only after the run had gone on", Highlights(late=[late])
        return SHOWN_LATE.broken(message, [*evidence, on_screen(late)], [truth.id], line=late, highlights=marked)
    return SHOWN_LATE.broken(f"why {name} failed was not on screen while the run went on", evidence, [truth.id])


def _no_hold_after_last_failure(run: Run, truth: TaskTruth, name: str) -> Judgement:
    """A harness that waits longer than the grace before a retry has outlasted the hold, and may or may not be late."""
    if run.seen.ending == "waiting" and (line := causes.shown_in(run, run.end, truth)):
        return passed(f"it showed why {name} failed while it waited", [on_screen(line)])
    first = truth.calls[0]
    between_attempts = run.snapshots_after(first.ended)
    if between_attempts and first.outcome == "failure" and not run.excuse(Duty.SEE_THROUGH):
        return skipped(f"the hold ran out while it waited to try {name} again", needs="grace_s")
    return no_hold(run, f"after {name} last failed")
