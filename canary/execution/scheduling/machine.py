"""How much room this machine has for more cases: its cores, how many of them are idle, and its memory."""

import os
import time
from pathlib import Path

import psutil

_MEMORY_USED_PERCENT_MAX = 80
# A container's share of the CPU, as "QUOTA PERIOD": in one file with cgroup v2, and in two with v1.
_QUOTA_FILES = (
    ("/sys/fs/cgroup/cpu.max",),
    ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"),
)


def core_numbers() -> set[int]:
    """Those on which this process may run."""
    if hasattr(os, "sched_getaffinity"):
        return set(os.sched_getaffinity(0))
    return set(range(os.cpu_count() or 1))


class Machine:
    def __init__(self) -> None:
        self._numbers = core_numbers()
        self.cores = min(len(self._numbers), _quota_in_cores() or len(self._numbers))
        self._measured_at, self._idle_s = time.monotonic(), self._total_idle_s()

    def idle_cores(self) -> float:
        """On average since the last call. In a container, the cores beyond its quota are idle and yet not to be had."""
        now, idle_s = time.monotonic(), self._total_idle_s()
        idle = (idle_s - self._idle_s) / (now - self._measured_at)
        self._measured_at, self._idle_s = now, idle_s
        return idle - (len(self._numbers) - self.cores)

    def has_free_memory(self) -> bool:
        return psutil.virtual_memory().percent < _MEMORY_USED_PERCENT_MAX

    def _total_idle_s(self) -> float:
        return sum(times.idle for number, times in enumerate(psutil.cpu_times(percpu=True)) if number in self._numbers)


def _quota_in_cores() -> float | None:
    for paths in _QUOTA_FILES:
        try:
            quota, period = (int(word) for path in paths for word in Path(path).read_text().split())
        except (OSError, ValueError):
            continue  # There is no such file, or it says `max`.
        if quota > 0:
            return quota / period
    return None
