"""The process that keeps a case's time. It is the parent of the case's process, and traces it and its descendants."""

import contextlib
import os
import resource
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
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # It keeps three files open for each thread.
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
        self._threads = Threads(root, self._dial, shared)
        self._exit_code: int | None = None
        self._pause_s = _BUSY_PAUSE_S  # The next.
        self._idle_before_first_skip_s = idle_before_first_skip_s
        self._paused_s = self._idle_s = 0.0
        self._looked_at, self._was_idle = time.monotonic(), False
        self._may_ring_from = time.monotonic()
        self._calm_since = self._skipped_before_calm = 0
        self._stub_moves, self._moved_at = 0, 0  # As of the last skip that kept files' stamps apart.

    def run(self) -> int:
        if self._board.slowness:
            self._start_slowly()
        while self._exit_code is None:
            self._fire()
            if self._serve() or self._next_due() is None or self._board.has_missed_a_timer:
                continue
            if not self._threads.read_our_clock:
                self._see_if_skipping_pays(self._is_idle())
            elif self._is_idle():
                self._skip()
        return self._exit_code

    def _start_slowly(self) -> None:
        """Our time differs from the real one from the start. The case's process waits for the bell."""
        for _ in range(2):
            while self._exit_code is None and not self._is_idle():
                self._serve()
            if not self._threads.read_our_clock:
                self._threads.make_read_our_clock()
        self._link.ring()

    def _serve(self) -> bool:
        """Until no thread has stopped for a moment, or something is due. Returns False if that moment has passed."""
        if sys.platform != "linux":
            raise OSError("only Linux can keep time")
        deadlines = [one.deadline for one in self._pending()] + [self._board.wake_at or sys.maxsize]
        due_in_s = self._dial.real_seconds(max(0, min(deadlines) - self._dial.read()))
        until, waits_before = time.monotonic() + min(due_in_s, _LONGEST_PAUSE_S), len(self._threads.waits)
        self._paused_s = min(self._pause_s, due_in_s)
        while signal.sigtimedwait([signal.SIGCHLD], self._paused_s):
            while self._take_stop() and time.monotonic() < until:
                pass
            has_new_wait = len(self._threads.waits) > waits_before
            if self._threads.read_our_clock:
                self._paused_s = self._pause_s = _FIRST_PAUSE_S if has_new_wait else _BUSY_PAUSE_S
            if is_late := time.monotonic() >= until:
                signal.raise_signal(signal.SIGCHLD)  # One signal may stand for more stops than we have taken.
            if is_late or has_new_wait or self._exit_code is not None:
                return True
        self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)
        return False

    def _take_stop(self) -> bool:
        """Returns whether there was one."""
        tid, status = os.waitpid(-1, _ALL_THREADS | os.WNOHANG) if self._exit_code is None else (0, 0)
        if tid == self.root.tid and not os.WIFSTOPPED(status):
            self._exit_code = os.waitstatus_to_exitcode(status)
        elif tid:
            self._threads.on_status(tid, status)
        return bool(tid)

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

    def _see_if_skipping_pays(self, is_idle: bool) -> None:
        """It does once the case has of late been idle for a good part of the time."""
        now = time.monotonic()
        since_s, self._looked_at = now - self._looked_at, now
        idle_s = self._paused_s if is_idle and self._was_idle else 0.0
        self._idle_s, self._was_idle = max(0.0, self._idle_s + idle_s - (since_s - idle_s) / 2), is_idle
        if is_idle and self._idle_s >= self._idle_before_first_skip_s:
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
        late = [one for one in self._pending() if one.deadline < due]
        board.was_late |= bool(late)
        board.has_stretched |= any(map(lateness.may_be_counted, late))
        self._dial.skip(due - now, keeps_stamps_apart)
        self._threads.set_time()
        self._may_ring_from = time.monotonic() + _RING_EVERY_S
        board.skipped = self._dial.skipped
        board.has_timers = bool(self._pending())
        board.has_short_sleeps = any(map(lateness.is_short_sleep, self._pending()))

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
