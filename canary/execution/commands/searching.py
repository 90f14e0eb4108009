"""`canary sim` and `canary explore`: search a range of seeds, then turn each kind of failure into a scenario file."""

import math
import shutil
import time
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from canary.errors import CannotJudge, InputError, with_output
from canary.execution.bundles.replay import timeline_in
from canary.execution.commands.collector import TRIES_MAX
from canary.execution.commands.grading import Outputs
from canary.execution.jobs import Job, Reduce, Reply, Search, Source
from canary.execution.one_case.case_runner import why_not_simulated
from canary.execution.scheduling.admission import usual_runs
from canary.execution.scheduling.machine import Machine
from canary.execution.scheduling.workers import Workers
from canary.findings.gate import Gate
from canary.findings.search import Tally
from canary.report import files
from canary.report.searches import SearchReport, kinds
from canary.report.terminal import Meter
from canary.runplan.simulator.simulation import PATHS

_REMOTE_JOBS_MAX = 4096  # xdist keeps every job in memory, and a worker serves one batch only.
_SEEDS_PER_JOB = 100
_JOBS_MIN = 8  # So that a short range, too, keeps several workers busy.
_SEEDS_PER_JOB_AND_SECOND = 3  # Of a time limit. A job that has been sent runs to its end, so each must be short.


def search(
    source: Source, seeds: range, outputs: Outputs, workers: Workers, gate: Gate, seconds: float | None
) -> SearchReport:
    """A failure that the gate's baseline knows is not shrunk, and does not count."""
    profile = source.profile
    if source.virtual and (reason := why_not_simulated(profile)):
        raise InputError(f"{profile.given_as}: {reason}. Use `canary explore`, which runs real processes.")
    report = SearchReport(profile.file.name, source.virtual, PATHS if source.virtual else {}, gate.fail_on)
    tally, began = report.tally, time.monotonic()
    try:
        _run_seeds(report, source, seeds, outputs, workers, seconds)
    except CannotJudge as error:  # What was found before a worker was lost is still worth keeping.
        report.cut_short = with_output(error)
    report.seconds = time.monotonic() - began
    if tally.skipped and not tally.runs:
        report.cut_short = "Every seed needed something that the profile lacks."
    try:
        _reduce(report, source, outputs, workers, gate)
    except (CannotJudge, InputError) as error:
        lost = ", ".join(f"{one.breach.check} at seed {one.seed}" for one in tally.sightings)
        report.cut_short = f"Not all of these could be kept: {lost}. {with_output(error)}"
    return report


def _run_seeds(
    report: SearchReport, source: Source, seeds: range, outputs: Outputs, workers: Workers, seconds: float | None
) -> None:
    """Adds to the report's tally until the seeds or the time run out."""
    tally, began, total = report.tally, time.monotonic(), seeds.stop - seeds.start
    size = _seeds_per_job(total, source, workers, seconds)
    limit = f", for at most {seconds:g} s" if seconds else ""
    verb = "Simulating" if source.virtual else "Exploring"

    def take(reply: Reply) -> bool:
        assert reply.tally
        before = _bundles(tally) | _bundles(reply.tally)
        tally.add(reply.tally)
        _discard(before - _bundles(tally))
        meter.show(tally.runs + tally.skipped + tally.unjudged_runs, kinds(len(tally.sightings)))
        return True

    def wants_more() -> bool:
        if not tally.runs:  # However short the time, one seed is judged, unless the harness will not start.
            return tally.unjudged_runs < TRIES_MAX
        return not seconds or time.monotonic() - began <= seconds

    with closing(Meter(f"{verb} {report.harness} on seeds {seeds.start}:{seeds.stop}{limit}", total)) as meter:
        jobs = (Search(at, min(at + size, seeds.stop)) for at in range(seeds.start, seeds.stop, size))
        report.interrupted = workers.by_default(_jobs_at_once(source)).do(jobs, outputs.out, take, source, wants_more)


def _jobs_at_once(source: Source) -> int:
    """Few, since a time limit waits for them. A simulation never waits, so one for each core fills them."""
    cores = Machine().cores
    return math.ceil(cores) if source.virtual else usual_runs(cores)


def _seeds_per_job(total: int, source: Source, workers: Workers, seconds: float | None) -> int:
    size = min(_SEEDS_PER_JOB, _divide_up(total, _JOBS_MIN)) if source.virtual else 1
    if seconds:
        size = min(size, max(1, round(seconds * _SEEDS_PER_JOB_AND_SECOND)))
    if workers.tx:
        size = max(size, _divide_up(total, _REMOTE_JOBS_MAX))
    return size


def _divide_up(total: int, parts: int) -> int:
    """In whole numbers, since a range of seeds may be too long for a float."""
    return (total + parts - 1) // parts


def _reduce(report: SearchReport, source: Source, outputs: Outputs, workers: Workers, gate: Gate) -> None:
    """Here, and not on remote workers, which serve one batch each."""
    left = {(sighting.seed, sighting.breach): sighting for sighting in report.tally.sightings}

    def take(reply: Reply) -> bool:
        assert reply.find
        known, tolerated = gate.knows_generated(*reply.find.breach), gate.tolerates(reply.find.severity)
        find = replace(reply.find, known=known, tolerated=tolerated)
        try:
            files.write(Path(find.scenario), find.text.encode())
        except InputError as error:  # Its seed still repeats it.
            report.notes.append(f"The scenario of seed {find.seed} could not be kept. {error}")
        report.add(find, timeline_in(find.result) if outputs.wants_timelines else None)
        del left[find.seed, find.breach]
        meter.show(len(report.finds), "")
        return True

    for quick in (report.interrupted, True):  # After Ctrl-C, what is left is kept without running anything slow.
        if not left:
            break
        jobs: list[Job] = [
            Reduce(one, str(outputs.out), quick or gate.knows_generated(*one.breach)) for one in left.values()
        ]
        with closing(Meter(f"{'Keeping' if quick else 'Shrinking'} {kinds(len(jobs))}", len(jobs))) as meter:
            report.interrupted |= workers.only_here().do(jobs, outputs.out, take, source)
    if not left:
        _discard(_bundles(report.tally) - {find.result.bundle for find in report.finds})


def _bundles(tally: Tally) -> set[str | None]:
    return {sighting.result.bundle for sighting in tally.sightings if sighting.result}


def _discard(bundles: set[str | None]) -> None:
    for bundle in filter(None, bundles):
        shutil.rmtree(bundle, ignore_errors=True)
