"""`failure-shown` and `failure-live`: a failure's planted cause reaches the terminal, and in time."""

from canary.checks.common import at, combine, hold_ended, looks_after, no_hold, on_screen, screen_end
from canary.model.finding import Finding
from canary.model.history import History, Line, Moment
from canary.model.truth import Fate, cause_planted, fates

_NO_FAULT = "no task ended in a failure with a planted cause"


def _planted(history: History) -> list[tuple[Fate, Moment]]:
    failed = (fate for fate in fates(history).values() if fate.state == "failed")
    return [(fate, moment) for fate in failed if (moment := cause_planted(history, fate))]


def _first_shown(history: History, fate: Fate) -> Line | None:
    found = (look.flat.find(fate.task.cause, fate.calls[0].started) for look in history.looks)
    return min((line for line in found if line), key=lambda line: line.at, default=None)


def _failure(fate: Fate) -> str:
    assert fate.settled
    what = "ended, with work that cannot pass" if fate.calls[-1].outcome == "success" else "failed"
    return at(fate.settled, f"the agent of {fate.id} {what}; the planted cause is {fate.task.cause}")


def failure_shown(history: History) -> Finding:
    return combine([_shown(history, fate) for fate, _ in _planted(history)], _NO_FAULT)


def _shown(history: History, fate: Fate) -> Finding:
    if line := _first_shown(history, fate):
        return Finding.passed(f"the cause of {fate.id} was shown", [on_screen(line)])
    assert history.last_look
    evidence = [_failure(fate), *screen_end(history.last_look)]
    if fate.task.cause in "".join(chunk.text for chunk in history.printed if chunk.at > fate.calls[0].started):
        message = f"the cause of {fate.id} was printed, but erased or hidden"
        return Finding.failed(message, evidence, "Print failures on lines that no repaint touches.")
    advice = "When an agent fails, print its error text and the end of both of its streams."
    return Finding.failed(f"the cause of {fate.id} never reached the terminal", evidence, advice)


def failure_live(history: History) -> Finding:
    return combine([_live(history, fate, planted) for fate, planted in _planted(history)], _NO_FAULT)


def _live(history: History, fate: Fate, planted: Moment) -> Finding:
    for look in looks_after(history, planted):  # Even between retries: what was seen live was seen live.
        if line := look.flat.find(fate.task.cause, fate.calls[0].started):
            return Finding.passed(f"the cause of {fate.id} was shown live", [on_screen(line), hold_ended(look)])
    if not (looks := looks_after(history, fate.settled)):
        retried = fate.calls[0].outcome == "failure" and not history.acts
        if retried and (early := looks_after(history, fate.calls[0].ended)):
            message = f"the hold ran out between two attempts of {fate.id}, with no cause shown; raise grace_s"
            return Finding.unknown(message, [*screen_end(early[-1]), hold_ended(early[-1]), _failure(fate)])
        return no_hold(history, f"after {fate.id} last failed")
    evidence = [_failure(fate), *screen_end(looks[-1]), hold_ended(looks[-1])]
    advice = "Print the cause when the task fails, and flush: on a pipe, nothing does that for you."
    if late := _first_shown(history, fate):
        message = f"the cause of {fate.id} was shown only after the hold ended"
        return Finding.failed(message, [*evidence, on_screen(late)], advice)
    return Finding.failed(f"the cause of {fate.id} was not on screen while the run went on", evidence, advice)
