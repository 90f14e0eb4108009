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
_EXACT_LONG_WAITS = 2000  # Half an hour in steps of a second.
_EXACT_SHORT_SLEEPS = 3000  # A back-off of five minutes in tenths of a second.
_EXACT_POLLS = 30


class Pending(Protocol):
    deadline: int
    length: int

    @property
    def is_of_event_loop(self) -> bool: ...


def latest(pending: Pending, board: Board, now: int) -> int:
    if not board.calm_since or board.wakeups < _exact_wakeups(pending, board):
        return pending.deadline
    return pending.deadline + min(int(_SHARE * (now - board.calm_since)), _LATEST)


def _exact_wakeups(pending: Pending, board: Board) -> int:
    if pending.length >= SHORT:
        return _EXACT_LONG_WAITS
    if pending.is_of_event_loop or board.polls_may_be_late:  # An event loop goes by deadlines.
        return _EXACT_POLLS
    return _EXACT_SHORT_SLEEPS
