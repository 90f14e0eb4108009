"""The simulator's helper process. Each job gets a fork of its own, which a broken harness may patch as it likes."""

import contextlib
import gc
import os
import sys
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from canary.checks import assess
from canary.errors import InputError
from canary.execution.bundles import writer
from canary.execution.bundles.masked_case import MaskedCase, sparing_what_we_planted
from canary.execution.helpers import fork_server, patches
from canary.execution.jobs import Grade, Reply, Search, Shrink, SimulatorRequest
from canary.execution.one_case.outcome import CaseOutcome
from canary.execution.one_case.results import outcome_of, result_of, strictly
from canary.findings.search import Breach
from canary.history.timeline import Highlights
from canary.runner.processes import isolation
from canary.runplan.simulator.shrink import shrink
from canary.runplan.simulator.simulation import search, simulate
from canary.spec import Case, Profile, Scenario, ScenarioFile
from canary.spec.regex_places import naming_slow_regexes
from canary.text.masking import Masker

_TRIES_MAX = 600
_NOT_THE_CORE = "the simulator drives only the core, so a patch must swap a part of that, and nothing else"


def _grade(job: Grade, out: Path, scratch: Path) -> CaseOutcome:
    case, began = job.case, time.monotonic()
    world, check_results = simulate(case)
    history = world.history
    missed = len(history.given.sim.stops if history.given.sim else ()) - len(world.stops.happened)
    notes = [f"In {case.scenario.name}, {missed} of sim.stops never came to pass."] if missed else []
    result = result_of(case, strictly(case, check_results), time.monotonic() - began, isolated=True, notes=notes)
    if result.verdict.red and job.options.bundle:
        world.disk.save(scratch / "work")
        files = writer.workspace_texts(scratch / "work")
        made_up = MaskedCase(case, history, files, sparing_what_we_planted(Masker(), history.given.secret))
        result = writer.move(writer.keep(scratch / "bundles", made_up, result, None, out), out)
    highlights = assess(history).highlights if job.options.timeline else Highlights()
    return outcome_of(result, history, highlights, job.options)


def _shrink(case: Case, breach: Breach) -> ScenarioFile:
    def still_fails(file: ScenarioFile) -> bool:
        return breach in simulate(case.playing(file)).breaches

    def by_kind(file: ScenarioFile) -> ScenarioFile:
        """The 31st record is another one once a task has gone. The first `spend.debited` is the same."""
        assert file.sim
        named = replace(file, sim=replace(file.sim, stops=simulate(case.playing(file)).world.stops.happened))
        return named if still_fails(named) else file

    return shrink(by_kind(case.scenario.file), still_fails, _TRIES_MAX)


class SimulatorJob(fork_server.Job):
    def __init__(self, line: bytes) -> None:
        self._request = msgspec.json.decode(line, type=SimulatorRequest)
        self.box = isolation.best_box()

    def run(self) -> bytes:
        job, profile = self._request.job, self._request.profile
        os.chdir(self._request.cwd)
        os.setsid()  # Linux shares busy cores out by session, so the jobs of one session would split one share.
        gc.set_threshold(50_000)  # A run's objects die together, so looking for garbage any sooner finds none.
        files: list[Profile | Scenario] = [profile] if isinstance(job, Search) else [profile, job.case.scenario]
        try:
            with naming_slow_regexes(*files), contextlib.redirect_stdout(sys.stderr):  # Our stdout leads nowhere.
                reply = self._reply()
        except InputError as error:
            place = f"{job.case.scenario.path}: " if isinstance(job, Grade) else ""
            reply = Reply(bad_input=f"{place}{error}")
        return msgspec.json.encode(reply)

    def _reply(self) -> Reply:
        job, profile = self._request.job, self._request.profile
        if profile.patch and not patches.changes_only_the_core(profile.patch):
            return Reply(not_simulated=_NOT_THE_CORE)
        if isinstance(job, Shrink):
            return Reply(shrunk=_shrink(job.case, job.breach))
        if isinstance(job, Search):
            return Reply(tally=search(profile, range(job.start, job.stop)))
        return Reply(_grade(job, Path(self._request.out), self.scratch))


if __name__ == "__main__":
    from canary.agents.task_scripts import warm_up
    from canary.spec.profile_loader import REFERENCE, load_profile

    warm_up()
    search(load_profile(REFERENCE), range(3))  # Fills the caches that every fork would otherwise fill again.
    fork_server.serve(SimulatorJob)
