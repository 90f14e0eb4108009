"""The time that the host gives to the core."""

import time

from canary.runplan.core.messages import Now

_GAP_MS_MAX = 1000  # The loop reads the clock ten times a second. After a longer gap, it was not running.


class Clock:
    """Its monotonic time stands still while runplan does, so a suspended machine charges no agent.

    The system's own monotonic clock runs on through SIGSTOP, a frozen container and a paused virtual machine.
    """

    def __init__(self) -> None:
        self._read_ms = _system_ms()
        self._running_ms = 0

    def now(self) -> Now:
        before_ms, self._read_ms = self._read_ms, _system_ms()
        gap_ms = self._read_ms - before_ms
        if gap_ms <= _GAP_MS_MAX:
            self._running_ms += gap_ms
        return Now(time.time_ns() // 1_000_000, self._running_ms)


def _system_ms() -> int:
    return time.monotonic_ns() // 1_000_000
