"""How late a timer may go off. A program that polls would otherwise cost a wake-up for each of its polls.

A late timer changes nothing for a program that then reads the clock. But one that counts its sleeps takes longer. So
timers are exact for as long as such a count is likely, and are then late by a share of the time that nothing has moved.
"""

from typing import Protocol

from canary.history.history import LATE_SHARE
from canary.runner.clock.board import Board
from canary.runner.clock.dial import SECOND

_SHORT = 0.45 * SECOND
_GENTLY_LATE = SECOND * 3 // 4

_EXACT_POLLS, _EXACT_TICKS = 30, 300  # For so many wake-ups, those of a poll and the slow ones of an event loop.
_HALF_AN_HOUR_IN_SECONDS, _AN_HOUR_IN_SECONDS, _MORE_FOR_A_COUNTDOWN = 2000, 4000, 6


class Pending(Protocol):
    deadline: int
    length: int

    @property
    def is_of_event_loop(self) -> bool: ...


def latest(pending: Pending, board: Board, now: int) -> int:
    if not board.calm_since or _is_exact(pending, board):
        return pending.deadline
    late = int(LATE_SHARE * (now - board.calm_since))
    return pending.deadline + (min(late, _GENTLY_LATE) if board.goes_gently else late)


def may_be_counted(pending: Pending) -> bool:
    """The short timers of an event loop are those of a spinner, or of a poll that goes by a deadline."""
    return pending.length >= _SHORT or not pending.is_of_event_loop


def is_short_sleep(pending: Pending) -> bool:
    return pending.length < _SHORT and not pending.is_of_event_loop


def _is_exact(pending: Pending, board: Board) -> bool:
    if not may_be_counted(pending) or (board.polls_may_be_late and pending.length < _SHORT):
        return board.wakeups < _EXACT_POLLS
    if board.polls_may_be_late and pending.is_of_event_loop:  # Bun wakes every second.
        return board.wakeups < _EXACT_TICKS
    count = _HALF_AN_HOUR_IN_SECONDS if board.polls_may_be_late else _AN_HOUR_IN_SECONDS
    may_be_a_countdown = pending.length >= _SHORT and board.wakeups < count
    return board.busy_in_calm < board.exact_for * (_MORE_FOR_A_COUNTDOWN if may_be_a_countdown else 1)
