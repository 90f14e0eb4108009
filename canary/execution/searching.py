"""`canary sim` and `canary explore`: search a range of seeds, then turn each kind of failure into a scenario file."""

import shutil
import time
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from canary.execution.batch import Batch
from canary.execution.case_runner import why_not_simulated
from canary.execution.collector import TRIES_MAX
from canary.execution.grading import Outputs
from canary.execution.jobs import Job, Reduce, Reply, Search, Source
from canary.execution.workers import Workers, run_batch
from canary.model.errors import CannotJudge, InputError, with_output
from canary.model.search import Tally
from canary.report import files
from canary.report.searches import Findings, kinds
from canary.report.terminal import Meter
from canary.report.timeline import timeline_in
from canary.sim.simulation import PATHS

_JOBS_MAX = 4096  # pytest keeps every item, so a longer range is done in several batches.
_SEEDS_PER_JOB = 100


def search(
    source: Source, seeds: range, outputs: Outputs, pool: Workers, known: set[str], seconds: float | None
) -> Findings:
    """A failure of a check in `known` is not shrunk, and does not count."""
    profile, total = source.profile, seeds.stop - seeds.start
    if source.virtual and (reason := why_not_simulated(profile)):
        raise InputError(f"{profile.given_as}: {reason}. Use `canary explore`, which runs real processes.")
    findings = Findings(profile.file.name, source.virtual, PATHS if source.virtual else {})
    size = min(_SEEDS_PER_JOB, -(-total // 8)) if source.virtual else 1
    if seconds:  # A job that has been sent runs to its end, so each is a small part of the time.
        size = min(size, max(1, round(seconds * 3)))
    if pool.tx:  # A remote worker may serve one batch only, so that must hold the whole range.
        size = max(size, -(-total // _JOBS_MAX))
    limit = f", for at most {seconds:g} s" if seconds else ""
    verb = "Simulating" if source.virtual else "Exploring"
    title = f"{verb} {findings.engine} on seeds {seeds.start}:{seeds.stop}{limit}"
    tally, began = findings.tally, time.monotonic()

    def take(reply: Reply) -> bool:
        assert reply.tally
        before = _bundles(tally) | _bundles(reply.tally)
        tally.add(reply.tally)
        _discard(before - _bundles(tally))
        meter.show(tally.runs + tally.skipped + tally.unjudged_runs, kinds(len(tally.sightings)))
        return goes_on()

    def goes_on() -> bool:
        hopeless = tally.unjudged_runs >= TRIES_MAX and not tally.runs
        return not hopeless and not (seconds and tally.runs and time.monotonic() - began > seconds)

    try:
        with closing(Meter(title, total)) as meter:
            for first in range(seeds.start, seeds.stop, size * _JOBS_MAX):
                if findings.interrupted or not goes_on():
                    break
                starts = range(first, seeds.stop, size)[:_JOBS_MAX]
                batch = Batch([Search(at, min(at + size, seeds.stop)) for at in starts], str(outputs.out), source)
                findings.interrupted = run_batch(batch, pool, take, waits=not source.virtual)
    except CannotJudge as error:  # What was found before a worker was lost is still worth keeping.
        findings.cut_short = with_output(error)
    findings.seconds = time.monotonic() - began
    if tally.skipped and not tally.runs:
        findings.cut_short = "Every seed needed something that the profile lacks."
    try:
        _reduce(findings, source, outputs, pool, known)
    except (CannotJudge, InputError) as error:
        lost = ", ".join(f"{one.breach.check} at seed {one.seed}" for one in tally.sightings)
        findings.cut_short = f"Not all of these could be kept: {lost}. {with_output(error)}"
    return findings


def _reduce(findings: Findings, source: Source, outputs: Outputs, pool: Workers, known: set[str]) -> None:
    """Here, and not on remote workers, which serve one batch each."""
    left = {(sighting.seed, sighting.breach.check): sighting for sighting in findings.tally.sightings}

    def take(reply: Reply) -> bool:
        assert reply.find
        find = replace(reply.find, known=reply.find.check in known)
        files.write(Path(find.scenario), find.text.encode())
        findings.add(find, timeline_in(find.result) if outputs.wants_timelines else None)
        del left[find.seed, find.check]
        meter.show(len(findings.finds), "")
        return True

    for quick in (findings.interrupted, True):  # After Ctrl-C, what is left is kept without running anything slow.
        if not left:
            break
        jobs: list[Job] = [Reduce(one, str(outputs.out), quick or one.breach.check in known) for one in left.values()]
        with closing(Meter(f"{'Keeping' if quick else 'Shrinking'} {kinds(len(jobs))}", len(jobs))) as meter:
            workers = Workers(pool.workers or None).local(4 * len(jobs), waits=not source.virtual)
            findings.interrupted |= run_batch(Batch(jobs, str(outputs.out), source), Workers(workers), take)
    if not left:
        _discard(_bundles(findings.tally) - {find.result.bundle for find in findings.finds})


def _bundles(tally: Tally) -> set[str | None]:
    return {sighting.result.bundle for sighting in tally.sightings if sighting.result}


def _discard(bundles: set[str | None]) -> None:
    for bundle in filter(None, bundles):
        shutil.rmtree(bundle, ignore_errors=True)
