"""How overloaded the machine is. A case that must wait for the CPU is not charged for that time."""

import contextlib
import math
import os

_SLOWS_FROM = 8  # A run of our own keeps up to half as many threads ready for each core.
_SLOWNESS_MAX = 7


def threads_per_core() -> float:
    """That are ready to run, and at least 1. Only Linux tells it for this very moment."""
    ready = os.getloadavg()[0]
    with contextlib.suppress(OSError), open("/proc/loadavg", "rb", buffering=0) as file:
        ready = int(file.read().split()[3].partition(b"/")[0])
    return max(1.0, ready / (os.cpu_count() or 1))


def slowness_now() -> int:
    """For a `Dial`, so that a harness does about as much in one of its seconds as on an idle machine."""
    load = threads_per_core()
    return min(round(math.log2(load)), _SLOWNESS_MAX) if load >= _SLOWS_FROM else 0
