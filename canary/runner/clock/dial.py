"""What time it is in a case, by each of the kernel's clocks and on each file. All times are in nanoseconds."""

import bisect
import struct
import time

SECOND = 10**9
REALTIME, MONOTONIC, _FILES_CLOCK = 0, 1, 5

# For each clock that tells the time, the one that it moves with. The others count CPU time.
_MOVES_WITH = {0: 0, 1: 1, 4: 4, 5: 0, 6: 1, 7: 7, 8: 0, 9: 7, 11: 11}
_CLOCKS = 12
_TICK_POLL_S = 0.001


def tells_time(clock: int) -> bool:
    return clock in _MOVES_WITH


class Dial:
    def __init__(self, slowness: int) -> None:
        """Between skips, its time goes 2 ** `slowness` times slower than the real one."""
        self.skipped = 0
        self._slowness = slowness
        starts = {clock: time.clock_gettime_ns(like) for clock, like in _MOVES_WITH.items()}
        self._offsets = {clock: start - (start >> slowness) for clock, start in starts.items()}
        # From which real stamp on, how much had been skipped.
        self._skips_from, self._skipped_by_then = [starts[REALTIME]], [0]
        self._newest_stamp_told = 0

    def read(self, clock: int = MONOTONIC) -> int:
        return (time.clock_gettime_ns(clock) >> self._slowness) + self._offsets[clock] + self.skipped

    def real_seconds(self, length: int) -> float:
        return (length << self._slowness) / SECOND

    def table(self) -> bytes:
        """With this, a process computes for itself what `read` gives."""
        offsets = (self._offsets.get(clock, 0) + self.skipped for clock in range(_CLOCKS))
        return struct.pack(f"{1 + _CLOCKS}q", self._slowness, *offsets)

    def stamp(self, real: int) -> int:
        """The case's time when the kernel gave a file this stamp."""
        era = bisect.bisect_right(self._skips_from, real) - 1
        if era < 0:
            return real
        if real <= time.time_ns():
            self._newest_stamp_told = max(self._newest_stamp_told, real)
        return (real >> self._slowness) + self._offsets[REALTIME] + self._skipped_by_then[era]

    def skip(self, length: int, keeps_stamps_apart: bool) -> None:
        """The kernel stamps files by a clock that ticks every few milliseconds, so one stamp can lie on both sides.

        It then counts as the later, since a file must never seem older than it is. To wait for the next tick avoids
        that, and is a must where a stamp has been told already: it would change, as if the file had.
        """
        settled = time.time_ns() if keeps_stamps_apart else self._newest_stamp_told
        while (tick := time.clock_gettime_ns(_FILES_CLOCK)) <= settled:
            time.sleep(_TICK_POLL_S)
        self.skipped += length
        self._skips_from.append(max(tick, self._skips_from[-1]))
        self._skipped_by_then.append(self.skipped)
