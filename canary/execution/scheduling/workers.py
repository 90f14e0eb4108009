"""Where work is done: how many workers there are, on which machines, and which part of it is this shard's."""

from dataclasses import dataclass

from canary.errors import InputError
from canary.execution.scheduling.machine import core_numbers

_WORKERS_MAX = 16
_JOBS_PER_WORKER_MIN = 4  # A worker takes about as long to start as two cases take to run.
_SIMULATED_JOBS_PER_WORKER_MIN = 2
_WAITING_WORKERS_PER_CORE = 2


@dataclass(frozen=True)
class Workers:
    """Where jobs run: on `count` local processes (with None, as many as pay off), and on the xdist gateways in `tx`."""

    count: int | None = None
    tx: tuple[str, ...] = ()

    def local(self, jobs: int, waits: bool) -> int:
        """A case with real processes `waits` about as long as it computes."""
        if self.count is not None or self.tx:
            return min(self.count or 0, jobs)
        cores = len(core_numbers())
        if waits:
            return min(_WAITING_WORKERS_PER_CORE * cores, _WORKERS_MAX, jobs // _JOBS_PER_WORKER_MIN)
        return min(cores, jobs // _SIMULATED_JOBS_PER_WORKER_MIN)

    def for_slow_jobs(self, jobs: int, waits: bool) -> "Workers":
        """Local workers only, for jobs of which each is long enough to be worth a worker's start."""
        return Workers(Workers(self.count or None).local(_JOBS_PER_WORKER_MIN * jobs, waits))


def shard_of(whole: range, shard: tuple[int, int]) -> range:
    index, count = shard
    size = whole.stop - whole.start
    part = range(whole.start + size * (index - 1) // count, whole.start + size * index // count)
    if not part:
        raise InputError(f"shard {index}/{count} would be empty, and so prove nothing. Use at most {size} shards.")
    return part
