"""How late a timer may go off. A program that polls would otherwise cost a wake-up for each of its polls.

A late timer changes nothing for a program that then reads the clock. But one that counts its sleeps takes longer. So
timers are exact for as long as such a count is likely, and are then late by a share of the time that nothing has moved.
"""

from typing import Protocol

from canary.runner.clock.board import Board
from canary.runner.clock.dial import SECOND

SHORT = 0.45 * SECOND

_LATEST = 2600 * SECOND
_SHARE = 0.03
# For how many wake-ups timers are exact.
_AN_HOUR_IN_SECONDS, _HALF_AN_HOUR_IN_SECONDS, _FIVE_MINUTES_IN_TENTHS, _SOME_MINUTES, _A_FEW = (
    4000,
    2000,
    3000,
    300,
    30,
)


class Pending(Protocol):
    deadline: int
    length: int

    @property
    def is_of_event_loop(self) -> bool: ...


def latest(pending: Pending, board: Board, now: int) -> int:
    if not board.calm_since or board.wakeups < _exact_wakeups(pending, board):
        return pending.deadline
    return pending.deadline + min(int(_SHARE * (now - board.calm_since)), _LATEST)


def may_be_counted(pending: Pending) -> bool:
    """The short timers of an event loop are those of a spinner, or of a poll that goes by a deadline."""
    return pending.length >= SHORT or not pending.is_of_event_loop


def _exact_wakeups(pending: Pending, board: Board) -> int:
    if not may_be_counted(pending):
        return _A_FEW
    if not board.polls_may_be_late:
        return _AN_HOUR_IN_SECONDS if pending.length >= SHORT else _FIVE_MINUTES_IN_TENTHS
    if pending.length < SHORT:
        return _A_FEW
    return _SOME_MINUTES if pending.is_of_event_loop else _HALF_AN_HOUR_IN_SECONDS  # Bun wakes every second.
