"""What several checks need: which holds may judge a moment, evidence as text, and one finding out of many."""

import re

from canary.model.finding import Finding, Verdict, worst
from canary.model.history import Fetched, History, Hold, Line, Moment, Snapshot
from canary.model.plain import shorten

_EVIDENCE_MAX = 16
_SCREEN_LINES = 5
_TIMED = re.compile(r" *(\d+\.\d\d)s  (screen: )?")  # As `at` and `on_screen` write it.


def snapshots_after(history: History, moment: Moment | None) -> list[Snapshot]:
    """A failure is judged live only against a hold that lasted past it."""
    if moment is None or history.profile.fail_fast:
        return []
    return [hold.snapshot for hold in history.holds if hold.snapshot and hold.snapshot.at > moment]


def no_hold(history: History, what: str) -> Finding:
    """Why nothing was judged live. A hold that the engine cut short, unasked, leaves the answer unknown."""
    if history.profile.fail_fast:
        return Finding.skipped("the profile says fail_fast, so the run is not meant to go on")
    cut = [hold for hold in history.holds if hold.snapshot is None]
    if (
        cut
        and cut[-1] is history.holds[-1]
        and history.ending == "exited"
        and not (history.time_limit_s or history.acts)
    ):
        began = at(cut[-1].began, f"{cut[-1].task_id} went on hold")
        return Finding.unknown("the engine ended the held agent, or exited, before we could look", [began])
    return Finding.skipped(f"no agent was on hold {what}")


def is_due(history: History, hold: Hold, moment: Moment) -> bool:
    """Whether something that happened at `moment` must be in the hold's look.

    A look that ends a hold early must have everything. One that the deadline forced may lack the newest things,
    which could still be on their way.
    """
    assert hold.snapshot
    fresh_ms = history.profile.grace_s * 500 if hold.expired else 0
    return moment < hold.snapshot.at and moment.at_ms <= hold.snapshot.at.at_ms - fresh_ms


def at(moment: Moment, text: str) -> str:
    return f"{moment.at_ms / 1000:6.2f}s  {text}"


def in_time_order(evidence: list[str]) -> list[str]:
    """An entry with no time stays behind the one that it follows, as do the rows of a repainted screen."""
    seconds, times, was_row = 0.0, [], False
    for entry in evidence:
        if timed := _TIMED.match(entry):
            seconds, was_row = max(float(timed[1]), seconds if was_row and timed[2] else 0.0), bool(timed[2])
        times.append(seconds)
    return [entry for _, entry in sorted(zip(times, evidence, strict=True), key=lambda pair: pair[0])]


def on_screen(line: Line) -> str:
    return at(line.at, f"screen: {shorten(line.text)}")


def screen_end(snapshot: Snapshot) -> list[str]:
    shown = [on_screen(line) for line in [line for line in snapshot.lines if line.text][-_SCREEN_LINES:]]
    return shown or [at(snapshot.at, "the screen was empty")]


def describe(fetched: Fetched) -> str:
    return f"{fetched.where}: {fetched.problem if fetched.text is None else f'{len(fetched.text)} characters'}"


def hold_ended(snapshot: Snapshot) -> str:
    return at(snapshot.at, "the hold ended")


def combine(findings: list[Finding], nothing_to_judge: str) -> Finding:
    """One finding for several tasks: the worst verdict, with the messages of those that have it."""
    if not findings:
        return Finding.skipped(nothing_to_judge)
    verdict = worst(finding.verdict for finding in findings)
    chosen = [finding for finding in findings if finding.verdict is verdict]
    messages = list(dict.fromkeys(finding.message for finding in chosen))
    more = f"; and {len(messages) - 3} more" if len(messages) > 3 else ""
    evidence = chosen[0].evidence if verdict is not Verdict.PASS else [entry for f in chosen for entry in f.evidence]
    return Finding(
        verdict=verdict,
        message="; ".join(messages[:3]) + more,
        evidence=evidence[:_EVIDENCE_MAX],
        next_actions=list(dict.fromkeys(action for finding in chosen for action in finding.next_actions)),
    )
