"""The case's time, as the runner sees it. Under a keeper, `time.monotonic` and `time.time` give it too."""

import os
import selectors
import time

from canary.history.history import Lateness
from canary.runner.clock import keeper
from canary.runner.clock.board import Board
from canary.runner.clock.dial import SECOND
from canary.runner.clock.patience import share_of_a_core, share_of_unskipped

POLL_S = 0.02

_MEASURE_EVERY_S = 0.1


def real_seconds() -> float:
    """By a count that no keeper changes, in hundredths."""
    return os.times().elapsed


def wake_the_runner() -> None:
    """For news that it has to look for, and for which it must not first sleep through a skip."""
    if keeper.link:
        keeper.link.ring()


class CaseClock:
    def __init__(self, selector: selectors.BaseSelector, exact_for_s: float) -> None:
        self.skips = keeper.link is not None
        self._selector = selector
        self._board = keeper.link.board if keeper.link else Board()
        self._board.exact_for, self._board.is_over = round(exact_for_s * SECOND), False
        self._skipped_before = self._board.skipped
        self._unskipped = time.monotonic()
        self._spent_s = self._spent_idle_s = 0.0
        self._share, self._measured_at = 1.0, 0.0
        self._calm_from = 0.0
        self._programs_started = 0
        if link := keeper.link:
            selector.register(link.bell, selectors.EVENT_READ, lambda: os.read(link.bell, 1024))
        self.note_event()

    @property
    def skipped_s(self) -> float:
        return (self._board.skipped - self._skipped_before) / SECOND

    def spent_s(self) -> float:
        """The time that was not skipped, without that which the case has waited for a CPU."""
        self._count_unskipped_time()
        return self._spent_s

    def waited_s(self) -> float:
        """The runner's graces and limits go by this, so that a busy machine uses none up."""
        return self.spent_s() + self.skipped_s

    def idle_s(self) -> float:
        """For a limit so short that a moment's work, or a stall of the machine, would use it up."""
        self._count_unskipped_time()
        return self._spent_idle_s + self.skipped_s

    def _count_unskipped_time(self) -> None:
        unskipped = max(self._unskipped, time.monotonic() - self.skipped_s)
        more_s = (unskipped - self._unskipped) * self._share_of_a_core()
        self._spent_s += more_s
        self._spent_idle_s += more_s * share_of_unskipped()
        self._unskipped = unskipped

    def _share_of_a_core(self) -> float:
        if real_seconds() >= self._measured_at + _MEASURE_EVERY_S:
            self._measured_at, self._share = real_seconds(), share_of_a_core()
        return self._share

    def note_event(self, polls_may_be_late: bool = False) -> None:
        """Something has happened that a harness may have to notice soon, so timers are exact again."""
        self._calm_from, self._board.goes_gently = self.waited_s(), False
        self._board.calm_since, self._board.polls_may_be_late = time.monotonic_ns(), polls_may_be_late

    def go_gently(self) -> bool:
        """Until the next event. Returns whether that can change anything."""
        self._board.goes_gently = True
        return bool(self._board.has_short_sleeps)

    def may_have_started_a_program(self) -> bool:
        """Since this was last asked."""
        before, self._programs_started = self._programs_started, self._board.programs_started
        return not self.skips or before != self._programs_started

    def note_programs_from_now_on(self) -> None:
        self._board.notes_programs = True

    def noted_programs(self) -> list[list[str]]:
        """On the real clock, nobody sees them."""
        return keeper.link.programs() if keeper.link and self._board.notes_programs else []

    def close(self) -> None:
        self._board.is_over = True

    def note_stub_move(self) -> None:
        self._board.stub_moves += 1

    def sleep(self, at_most_s: float) -> list[tuple[selectors.SelectorKey, int]]:
        """Until the selector has news, or it is time to look again. The calmer a case, the further it may skip."""
        if not self.skips:
            return self._selector.select(max(0, min(POLL_S, at_most_s)))
        if at_most_s <= 0:
            return self._selector.select(0)
        length_s = min(at_most_s, max(POLL_S, self.waited_s() - self._calm_from))
        self._board.wake_at = time.monotonic_ns() + round(length_s * SECOND)
        try:
            return self._selector.select()
        finally:
            self._board.wake_at = 0

    @property
    def has_timers(self) -> bool:
        return bool(self._board.has_timers)

    @property
    def lateness(self) -> Lateness | None:
        if self._board.has_stretched:
            return "any"
        return "slight" if self._board.was_late else None

    @property
    def sees_every_timer(self) -> bool:
        return self.skips and not self._board.has_missed_a_timer
