"""The checks: each turns a history into a finding. They open no file, read no clock and know no engine."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from canary.checks.block import failure_block
from canary.checks.cause import failure_live, failure_shown
from canary.checks.ending import exit_honest, finishes
from canary.checks.journal import journal_superset
from canary.checks.transcript import transcript_live
from canary.model.finding import Finding, Verdict
from canary.model.history import History


class Check(NamedTuple):
    judge: Callable[[History], Finding]
    promise: str
    live: bool = False  # It needs evidence from a hold, so the hold waits for it.


CHECKS = {
    "failure-shown": Check(failure_shown, "Each failure's cause reaches the terminal."),
    "failure-live": Check(failure_live, "Each failure's cause is on screen while the run is still going.", True),
    "failure-block": Check(
        failure_block,
        "A blocked task gets one block, at once: class and cause, a log that exists, its true tail.",
        True,
    ),
    "transcript-live": Check(
        transcript_live, "What a failed or running agent has written can be fetched during the run.", True
    ),
    "journal-superset": Check(journal_superset, "Every printed line has its record, already during the run.", True),
    "exit-honest": Check(exit_honest, "The exit code is non-zero when a task is blocked, and zero when all went well."),
    "finishes": Check(finishes, "The engine neither hangs nor crashes, and makes the calls that the scenario needs."),
}


def judge(history: History) -> list[Finding]:
    complete = history.last_look is not None and any(call.task_id for call in history.calls)
    nothing = Finding.unknown("the history holds no finished run")
    return [
        msgspec.structs.replace(check.judge(history) if complete else nothing, check=name, promise=check.promise)
        for name, check in CHECKS.items()
    ]


def evidence_is_in(history: History) -> bool:
    """Whether a hold may end: with the look that it has, no live check would fail."""
    return all(check.judge(history).verdict is not Verdict.FAIL for check in CHECKS.values() if check.live)
