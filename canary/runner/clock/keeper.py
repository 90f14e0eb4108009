"""The process that keeps a case's time. It is the parent of the case's process, and traces it and its descendants."""

import contextlib
import os
import signal
import sys
import time
import traceback
from typing import NoReturn

from canary.runner.clock import cpu, filters, lateness, vdso
from canary.runner.clock.board import Link
from canary.runner.clock.dial import SECOND, Dial
from canary.runner.clock.load import slowness_now
from canary.runner.clock.threads import Threads
from canary.runner.clock.tracee import Tracee

_ALL_THREADS = 0x40000000  # For `waitpid`.
_FIRST_PAUSE_S, _BUSY_PAUSE_S, _LONGEST_PAUSE_S = 0.0001, 0.001, 0.016
_IDLE_BEFORE_FIRST_SKIP_S = 0.03  # Everything costs more from that skip on, so it is not made for a short wait.
_RING_EVERY_S = 0.1  # While a case is busy, and so skips nothing.
_LONGEST = 2**62  # `sleep infinity` asks for more than the board can hold.
_STAMPS_MAY_BE_LATE_BY = SECOND // 5

link: Link | None = None  # Set in a process whose time is kept.


def go_on_under_a_keeper(idle_before_first_skip_s: float = _IDLE_BEFORE_FIRST_SKIP_S) -> None:
    """Returns in a child. The caller keeps its time, and exits as it does."""
    global link
    shared, (gate, opener) = Link(), os.pipe()
    shared.board.slowness = slowness_now()
    if child := os.fork():
        _keep(_Keeper(Tracee(child), shared, idle_before_first_skip_s), opener)
    os.close(opener)
    if not os.read(gate, 1):
        raise OSError("tracing is refused")
    os.close(gate)
    filters.for_timers().load()
    if shared.board.slowness:
        os.read(shared.bell, 1)
    link = shared


def prepare() -> None:
    """Before a fork for each case, so that none has to do it. Raises OSError where there can be no keeper."""
    if sys.platform != "linux" or not cpu.IS_KNOWN:
        raise OSError("this system is not supported")
    filters.for_timers()
    vdso.patch()


def _keep(keeper: "_Keeper", opener: int) -> NoReturn:
    code = 1
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        with contextlib.suppress(PermissionError):
            keeper.root.seize()
            os.write(opener, b"!")
        os.close(opener)
        code = keeper.run()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(code & 0xFF)


class _Keeper:
    def __init__(self, root: Tracee, shared: Link, idle_before_first_skip_s: float) -> None:
        self.root = root
        self._link, self._board = shared, shared.board
        self._dial = Dial(self._board.slowness)
        self._threads = Threads(root, self._dial, self._board)
        self._exit_code: int | None = None
        self._pause_s = _BUSY_PAUSE_S  # The next.
        self._paused_s, self._idle_s_left = 0.0, idle_before_first_skip_s
        self._may_ring_from = time.monotonic()
        self._calm_since = self._skipped_before_calm = 0
        self._stub_moves, self._moved_at = 0, 0  # As of the last skip that kept files' stamps apart.

    def run(self) -> int:
        if self._board.slowness:
            self._start_slowly()
        while self._exit_code is None:
            self._fire()
            if self._take_stop():
                continue
            if not self._pause() and self._next_due() is not None and self._is_idle():
                self._on_idle()
        return self._exit_code

    def _start_slowly(self) -> None:
        """Our time differs from the real one from the start. The case's process waits for the bell."""
        for _ in range(2):
            while self._exit_code is None and not self._is_idle():
                self._take_stop() or self._pause()
            if not self._threads.read_our_clock:
                self._threads.make_read_our_clock()
        self._link.ring()

    def _take_stop(self) -> bool:
        """Returns whether there was one."""
        tid, status = os.waitpid(-1, _ALL_THREADS | os.WNOHANG)
        if tid == self.root.tid and not os.WIFSTOPPED(status):
            self._exit_code = os.waitstatus_to_exitcode(status)
        elif tid:
            waits_before = len(self._threads.waits)
            self._threads.on_status(tid, status)
            if self._threads.read_our_clock:
                self._pause_s = _FIRST_PAUSE_S if len(self._threads.waits) > waits_before else _BUSY_PAUSE_S
        return bool(tid)

    def _pause(self) -> bool:
        """Returns whether a thread has stopped meanwhile."""
        assert sys.platform == "linux"
        deadlines = [one.deadline for one in self._pending()] + [self._board.wake_at or sys.maxsize]
        pause_s = min(self._pause_s, self._dial.real_seconds(max(0, min(deadlines) - self._dial.read())))
        if signal.sigtimedwait([signal.SIGCHLD], pause_s):
            return True
        self._paused_s, self._pause_s = pause_s, min(2 * self._pause_s, _LONGEST_PAUSE_S)
        return False

    def _pending(self) -> list[lateness.Pending]:
        waits = (wait for wait in self._threads.waits.values() if not wait.is_ended_by_us)
        return [*waits, *self._threads.timers.running.values()]

    def _next_due(self) -> int | None:
        now = self._dial.read()
        times = [lateness.latest(one, self._board, now) for one in self._pending()]
        return min(filter(None, [*times, self._board.wake_at]), default=None)

    def _is_idle(self) -> bool:
        # One that has exited looks idle, but its parent is told only once we have been.
        return self._threads.are_idle() and not self._take_stop()

    def _on_idle(self) -> None:
        if self._threads.read_our_clock:
            self._skip()
            return
        self._idle_s_left -= self._paused_s
        if self._idle_s_left <= 0:
            self._threads.make_read_our_clock()

    def _skip(self) -> None:
        due, now, board = self._next_due(), self._dial.read(), self._board
        if due is None or not now < due < _LONGEST:
            return
        if board.stub_moves == self._stub_moves:
            self._moved_at = due
        # What an agent's last move made the harness write must age from then on, or its stall would be seen late.
        keeps_stamps_apart = due - self._moved_at > _STAMPS_MAY_BE_LATE_BY
        if keeps_stamps_apart:
            self._stub_moves, self._moved_at = board.stub_moves, due
        board.has_stretched |= any(one.deadline < due and lateness.may_be_counted(one) for one in self._pending())
        self._dial.skip(due - now, keeps_stamps_apart)
        self._threads.set_time()
        self._may_ring_from = time.monotonic() + _RING_EVERY_S
        board.skipped = self._dial.skipped
        board.has_timers = bool(self._pending())

    def _fire(self) -> None:
        now, board = self._dial.read(), self._board
        if board.calm_since != self._calm_since:
            self._calm_since, self._skipped_before_calm, board.wakeups = board.calm_since, board.skipped, 0
        board.busy_in_calm = now - board.calm_since - (board.skipped - self._skipped_before_calm)
        fired = self._threads.end_waits(now) + self._threads.timers.fire(now)
        board.wakeups += fired
        if board.wake_at and (now >= board.wake_at or time.monotonic() > self._may_ring_from):
            self._may_ring_from, fired = time.monotonic() + _RING_EVERY_S, True
            self._link.ring()
        if fired and self._threads.read_our_clock:
            self._pause_s = 2 * _FIRST_PAUSE_S
