"""Decides when one more run of a harness may start, for `-n auto`.

A harness that sleeps leaves the cores idle, so many of its cases can run at once. But load must not change a verdict,
so beyond a few runs, starts are spread out in time, and their number goes by the CPU that earlier runs have used.
"""

import contextlib
import heapq
import itertools
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from canary.execution.scheduling.machine import Machine
from canary.runner.clock.load import threads_per_core

RUNS_MAX = 96  # Each has a few processes and open files.
_MEASURE_EVERY_S = 0.1  # The kernel counts idle time in hundredths of a second.

_USUAL_RUNS_PER_CORE = 2  # Even a harness that never sleeps waits for about as long as it computes.
_USUAL_RUNS_MAX = 16
_IDLE_CORES_PER_START = 0.5
_SHARE_OF_BUSY_CORES = 0.5
_LOAD_MAX = 6


@dataclass(order=True)
class Turn:
    rank: int  # The lowest starts first.
    arrival: int
    may_start: threading.Event = field(default_factory=threading.Event, compare=False)
    cpu_s: float = field(default=0.0, compare=False)  # Whoever has the turn fills this in.


@dataclass
class Usage:
    """Of the runs that have ended, all together."""

    runs: int = 0
    wall_s: float = 0.0
    cpu_s: float = 0.0


def usual_runs(cores: float) -> int:
    """So many run at once however busy the machine is."""
    return min(math.ceil(_USUAL_RUNS_PER_CORE * cores), _USUAL_RUNS_MAX)


def extra_starts(
    running: int, usage: Usage, cores: float, idle_cores: float, since_last_start_s: float, load: float = 1
) -> int:
    """How many runs may start now, beyond the usual ones. `load` is the number of ready threads for each core."""
    # Until a run has ended, we do not know whether this harness sleeps first and works later.
    if not usage.cpu_s:
        return 0
    # No more run at once than would fill the cores, if each is like those that have ended.
    room = max(0, int(cores * usage.wall_s / usage.cpu_s) - running)
    # Idle cores are put to use.
    if idle_cores >= _IDLE_CORES_PER_START:
        return min(room, int(idle_cores / _IDLE_CORES_PER_START))
    # Runs that wait for a CPU look like runs that sleep, and each further one would make them all look more so.
    if load >= _LOAD_MAX:
        return 0
    # Where other programs keep the cores busy, runs start at the pace that takes our share of them.
    if since_last_start_s * cores * _SHARE_OF_BUSY_CORES >= usage.cpu_s / usage.runs:
        return min(room, 1)
    return 0


class Admission:
    """The queue of runs that wait for their turn, each in its own thread."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._lock = threading.Lock()
        self._arrivals = itertools.count()
        self._waiting: list[Turn] = []
        self._running = 0
        self._usage = Usage()
        self._last_start = time.monotonic()
        self._closed = threading.Event()
        threading.Thread(target=self._measure, daemon=True).start()

    @contextlib.contextmanager
    def turn(self, rank: int) -> Iterator[Turn]:
        """Waits until the run may start. Raises `KeyboardInterrupt` if it never will."""
        with self._lock:
            turn = Turn(rank, next(self._arrivals))
            heapq.heappush(self._waiting, turn)
            self._start_usual_runs()
        turn.may_start.wait()
        if self._closed.is_set():
            raise KeyboardInterrupt
        began = time.monotonic()
        try:
            yield turn
        finally:
            with self._lock:
                self._running -= 1
                self._usage.runs += 1
                self._usage.wall_s += time.monotonic() - began
                self._usage.cpu_s += turn.cpu_s
                self._start_usual_runs()

    def _measure(self) -> None:
        while not self._closed.wait(_MEASURE_EVERY_S):
            self._start_what_fits()

    def _start_what_fits(self) -> None:
        idle_cores, load = self._machine.idle_cores(), threads_per_core()
        if not self._machine.has_free_memory():
            return
        with self._lock:
            since_s = time.monotonic() - self._last_start
            self._start(extra_starts(self._running, self._usage, self._machine.cores, idle_cores, since_s, load))

    def close(self) -> None:
        """Nothing starts any more, and nobody waits."""
        with self._lock:
            self._closed.set()
            self._start_usual_runs()

    def _start_usual_runs(self) -> None:
        if self._closed.is_set():
            self._start(len(self._waiting))  # Each finds that it is closed.
        else:
            self._start(usual_runs(self._machine.cores) - self._running)

    def _start(self, count: int) -> None:
        for _ in range(min(count, len(self._waiting))):
            self._running += 1
            self._last_start = time.monotonic()
            heapq.heappop(self._waiting).may_start.set()
