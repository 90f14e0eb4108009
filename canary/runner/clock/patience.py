"""How much of a case's time counts against the runner's limits, and the limits on what the runner blocks for."""

import contextlib
import subprocess
from collections.abc import Iterator
from typing import Any

import psutil

from canary.runner.clock import keeper
from canary.runner.clock.dial import SECOND
from canary.runner.clock.load import threads_per_core
from canary.runner.processes import isolation

_OVERLOADED = 3.0  # Threads that are ready, for each core.


def share_of_a_core() -> float:
    """Under 1 while the case waits for a CPU, by as much as a slowed clock has not made up for."""
    load = threads_per_core() / 2 ** (keeper.link.board.slowness if keeper.link else 0)
    # Under a keeper, the time in which a case sleeps is skipped, so in all the rest it wants a CPU.
    is_starved = load >= _OVERLOADED and (keeper.link is not None or _wants_a_cpu())
    return 1 / load if is_starved else 1.0


def share_of_unskipped() -> float:
    """Where all idle time is skipped, the rest is busy. That counts a little, so that a spin comes to an end."""
    return 0.1 if keeper.link and not keeper.link.board.has_missed_a_timer else 1.0


def timeouts(limit_s: float) -> Iterator[float]:
    """`limit_s`, and then ever longer ones while most of the time has gone by in work, or in waits for a CPU."""
    timeout_s, charged_s = limit_s, 0.0
    while charged_s < limit_s / 2:
        skipped_before_s = _skipped_s()
        yield timeout_s
        idle_s = min(timeout_s, _skipped_s() - skipped_before_s)
        charged_s += idle_s + (timeout_s - idle_s) * min(share_of_unskipped(), share_of_a_core())
        timeout_s *= 2


def run(argv: list[str], limit_s: float | None, **options: Any) -> subprocess.CompletedProcess[bytes]:
    """As `subprocess.run`, with no input, and with a limit that goes by `timeouts`."""
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, **options) as process:
        try:
            for timeout_s in [None] if limit_s is None else timeouts(limit_s):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    stdout, stderr = process.communicate(timeout=timeout_s)
                    return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)
            raise subprocess.TimeoutExpired(argv, limit_s or 0)
        finally:
            process.kill()


def _skipped_s() -> float:
    return keeper.link.board.skipped / SECOND if keeper.link else 0.0


def _wants_a_cpu() -> bool:
    try:
        return any(process.status() == psutil.STATUS_RUNNING for process in isolation.descendants())
    except psutil.Error:  # One has just exited.
        return True
