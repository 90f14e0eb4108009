"""Where jobs are done: by this machine's scheduler or on other machines, and which of them are this shard's."""

import itertools
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from canary.errors import InputError
from canary.execution.calibration import Calibrations
from canary.execution.jobs import Grade, Job, Reply, Search, Source
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.one_case.outcome import CaseOutcome
from canary.execution.scheduling.scheduler import Scheduler
from canary.execution.varying import Vary


@dataclass(frozen=True)
class Workers:
    """Of one command: `count` jobs at a time here (with None, as many as fit), and the xdist gateways in `tx`."""

    count: int | None = None
    tx: tuple[str, ...] = ()
    calibrations: Calibrations = field(default_factory=Calibrations)

    def by_default(self, count: int) -> "Workers":
        """With so many at a time, unless the user has said where work is done."""
        return self if self.count is not None or self.tx else replace(self, count=count)

    def only_here(self) -> "Workers":
        return replace(self, count=self.count or None, tx=()) if self.tx else self

    def do(
        self,
        jobs: Iterable[Job],
        out: Path,
        take: Callable[[Reply], bool],
        source: Source | None = None,
        wants_more: Callable[[], bool] = lambda: True,
        on_likely: Callable[[CaseOutcome], None] = lambda _: None,
        added: list[Job] | None = None,
    ) -> bool:
        """Hands each reply to `take`, which says whether to go on. Returns whether the user interrupted it.

        Once `wants_more` says no, no job starts, but those that have started still count.
        On this machine, `take` may put more jobs into `added`.
        """
        _stop_on_signals()
        if self.tx:
            from canary.execution.remote.batch import Batch
            from canary.execution.remote.controller import run_batch

            batch = Batch(list(jobs), str(out), source)
            return run_batch(batch, self.count or 0, self.tx, lambda reply: take(reply) and wants_more())
        at_once = None if self.count is None else max(self.count, 1)
        wanted = itertools.takewhile(lambda _: wants_more(), jobs)

        def waiting() -> Iterator[Job]:
            yield from wanted
            while added:
                yield added.pop(0)

        try:
            with closing(Scheduler(out, at_once, self.calibrations)) as scheduler:
                scheduler.runner.on_likely = on_likely
                scheduler.run(lambda: (partial(do_job, job, source, scheduler.runner) for job in waiting()), take)
        except KeyboardInterrupt:
            return True
        return False


def shard_of(whole: range, shard: tuple[int, int]) -> range:
    index, count = shard
    size = whole.stop - whole.start
    part = range(whole.start + size * (index - 1) // count, whole.start + size * index // count)
    if not part:
        raise InputError(f"shard {index}/{count} would be empty, and so prove nothing. Use at most {size} shards.")
    return part


def _stop_on_signals() -> None:
    """Each acts as Ctrl-C does, so that the reports are still written. A SIGHUP that `nohup` ignores stays ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def do_job(job: Job, source: Source | None, runner: CaseRunner) -> Reply:
    """`source` is that of the seeds, if the job is about any."""
    if isinstance(job, Grade):
        return Reply(runner.run(job.case, job.options))
    if isinstance(job, Vary):
        return Reply(variations=(job, runner.variations(job.survey)))
    from canary.execution import finds  # It loads the simulator, which `canary run` need not wait for.

    assert source
    if not isinstance(job, Search):
        return Reply(find=finds.reduce(runner, job, source))
    if source.virtual:
        return Reply(tally=runner.search(job, source.profile))
    return Reply(tally=finds.explore(runner, job, source))
