"""Limits on a command or a request for which the runner blocks. They run out when the case is idle, or long busy."""

import contextlib
import subprocess
from collections.abc import Iterator

from canary.runner.clock import keeper
from canary.runner.clock.dial import SECOND
from canary.runner.clock.load import OVERLOADED, threads_per_core


def timeouts(limit_s: float) -> Iterator[float]:
    """`limit_s`, and then ever longer ones while most of the time has gone by in work, or in waits for a CPU."""
    timeout_s, charged_s = limit_s, 0.0
    while charged_s < limit_s / 2:
        skipped_before_s = _skipped_s()
        yield timeout_s
        idle_s = min(timeout_s, _skipped_s() - skipped_before_s)
        charged_s += idle_s + (timeout_s - idle_s) * min(unskipped_share(), _share_of_a_core())
        timeout_s *= 2


def wait_for(process: subprocess.Popen[bytes], limit_s: float | None) -> int:
    """Returns its exit code, or raises `TimeoutExpired`."""
    if limit_s is None:
        return process.wait()
    for timeout_s in timeouts(limit_s):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(timeout_s)
    raise subprocess.TimeoutExpired(process.args, limit_s)


def unskipped_share() -> float:
    """Where all idle time is skipped, the rest is busy. That counts a little, so that a spin comes to an end."""
    return 0.1 if keeper.link and not keeper.link.board.has_missed_a_timer else 1.0


def _skipped_s() -> float:
    return keeper.link.board.skipped / SECOND if keeper.link else 0.0


def _share_of_a_core() -> float:
    load = threads_per_core()
    return 1 / load if load >= OVERLOADED else 1.0
