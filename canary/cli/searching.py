"""`canary sim` and `canary explore`: search a range of seeds, then turn each kind of failure into a scenario file."""

import shutil
import time
from pathlib import Path

from msgspec.structs import replace

from canary.cli.grading import Outputs
from canary.cli.spread import Spread, run_batch
from canary.model.baseline import Baseline
from canary.model.errors import CannotJudge, InputError
from canary.model.search import Tally
from canary.plugin.batch import Batch
from canary.plugin.gathering import TRIES_MAX
from canary.report import files
from canary.report.searches import Findings, kinds
from canary.report.terminal import Meter
from canary.sim.jobs import Job, Reduce, Reply, Search, Source
from canary.sim.lab import why_not_simulated
from canary.sim.trial import PATHS
from canary.story import story_in

_JOBS_MAX = 4096  # pytest keeps every item, so a longer range gets longer jobs.
_SEEDS_PER_JOB = 100


def search(
    source: Source, seeds: range, outputs: Outputs, spread: Spread, baseline: Baseline | None, seconds: float | None
) -> Findings:
    profile, total = source.profile, seeds.stop - seeds.start
    if source.virtual and (reason := why_not_simulated(profile)):
        raise InputError(f"{profile.given_as}: {reason}. Use `canary explore`, which runs real processes.")
    findings = Findings(profile.file.name, source.virtual, PATHS if source.virtual else {})
    size = max(-(-total // _JOBS_MAX), min(_SEEDS_PER_JOB, -(-total // 8)) if source.virtual else 1)
    if seconds:  # A job that has been sent runs to its end, so each is a small part of the time.
        size = min(size, max(1, round(seconds * (3 if source.virtual else 0.005))))
    starts = range(seeds.start, seeds.stop, size)[:_JOBS_MAX]
    jobs: list[Job] = [Search(start, min(start + size, seeds.stop)) for start in starts]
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
        hopeless = tally.unjudged_runs >= TRIES_MAX and not tally.runs
        return not hopeless and not (seconds and tally.runs and time.monotonic() - began > seconds)

    try:
        with Meter(title, total) as meter:
            batch = Batch(jobs, str(outputs.out), source)
            findings.interrupted = run_batch(batch, spread, take, waits=not source.virtual)
    except CannotJudge as error:  # What was found before a worker was lost is still worth keeping.
        findings.cut_short = "\n".join([error.message, *error.output.splitlines()[-20:]])
    findings.seconds = time.monotonic() - began
    _reduce(findings, source, outputs, spread, baseline)
    return findings


def _reduce(findings: Findings, source: Source, outputs: Outputs, spread: Spread, baseline: Baseline | None) -> None:
    """Here, and not on remote workers, which serve one batch each."""
    known = {finding.check for finding in baseline.findings} if baseline else set()
    left = {(sighting.seed, sighting.breach.check): sighting for sighting in findings.tally.sightings}

    def take(reply: Reply) -> bool:
        assert reply.find
        find = replace(reply.find, known=reply.find.check in known)
        files.write(Path(find.scenario), find.text.encode())
        findings.add(find, story_in(find.result) if outputs.wants_stories else None)
        del left[find.seed, find.check]
        meter.show(len(findings.finds), "")
        return True

    for quick in (findings.interrupted, True):  # After Ctrl-C, what is left is kept without running anything slow.
        if not left:
            break
        jobs: list[Job] = [Reduce(one, str(outputs.out), quick or one.breach.check in known) for one in left.values()]
        with Meter(f"{'Keeping' if quick else 'Shrinking'} {kinds(len(jobs))}", len(jobs)) as meter:
            workers = Spread(spread.workers or None).local(4 * len(jobs), waits=not source.virtual)
            findings.interrupted |= run_batch(Batch(jobs, str(outputs.out), source), Spread(workers), take)
    if not left:
        _discard(_bundles(findings.tally) - {find.result.bundle for find in findings.finds})


def _bundles(tally: Tally) -> set[str | None]:
    return {sighting.result.bundle for sighting in tally.sightings if sighting.result}


def _discard(bundles: set[str | None]) -> None:
    for bundle in filter(None, bundles):
        shutil.rmtree(bundle, ignore_errors=True)
