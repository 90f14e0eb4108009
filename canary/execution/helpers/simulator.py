"""The simulator's helper process. Each job gets a fork of its own, which a broken harness may patch as it likes."""

import contextlib
import gc
import importlib
import operator
import os
import pkgutil
import runpy
import sys
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from canary.checks import assess
from canary.errors import InputError
from canary.execution.bundles import writer
from canary.execution.bundles.masked_case import MaskedCase, sparing_what_we_planted
from canary.execution.helpers import fork_server
from canary.execution.jobs import Grade, Reply, Search, Shrink, SimulatorRequest
from canary.execution.one_case.outcome import CaseOutcome
from canary.execution.one_case.results import outcome_of, result_of, strictly
from canary.findings.search import Breach
from canary.history.timeline import Highlights
from canary.runner.processes import isolation
from canary.runplan import core
from canary.runplan.simulator.shrink import shrink
from canary.runplan.simulator.simulation import search, simulate
from canary.spec.case import Case
from canary.spec.profile import Profile
from canary.spec.regex_places import naming_slow_regexes
from canary.spec.scenario import Scenario, ScenarioFile
from canary.text.masking import Masker

_TRIES_MAX = 600


def _core() -> list[object]:
    """All that a patch could swap: what the core's modules and classes hold, and what their tables do."""
    modules = [module for name, module in sorted(sys.modules.items()) if name.startswith("canary.runplan.core.")]
    values = [value for module in modules for name, value in vars(module).items() if not name.startswith("__")]
    inner = [vars(v).values() if isinstance(v, type) else v.values() if isinstance(v, dict) else () for v in values]
    return [*values, *(item for items in inner for item in items)]


def _patch(profile: Profile) -> None:
    if not profile.patch:
        return
    for module in pkgutil.walk_packages(core.__path__, f"{core.__name__}."):
        importlib.import_module(module.name)
    before = _core()
    try:
        runpy.run_path(profile.patch, run_name="patch")
    except SystemExit:
        raise InputError(
            f'{profile.patch}: it starts the harness. Put that under `if __name__ == "__main__":`.'
        ) from None
    except Exception as error:
        raise InputError(
            f"{profile.patch}: it cannot be loaded: {type(error).__name__}: {error}. Correct it."
        ) from None
    after = _core()
    if len(before) == len(after) and all(map(operator.is_, before, after)):
        raise InputError(f"{profile.patch}: it swaps no part of the harness's core. Do that at its top level.")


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
        self._line = line

    def run(self) -> bytes:
        return _handle(self._line, self.scratch)


def _handle(line: bytes, scratch: Path) -> bytes:
    request = msgspec.json.decode(line, type=SimulatorRequest)
    os.chdir(request.cwd)
    gc.set_threshold(50_000)  # A run's objects die together, so looking for garbage any sooner finds none.
    job = request.job
    files: list[Profile | Scenario] = (
        [request.profile] if isinstance(job, Search) else [request.profile, job.case.scenario]
    )
    try:
        with naming_slow_regexes(*files), contextlib.redirect_stdout(sys.stderr):  # Our stdout leads nowhere.
            _patch(request.profile)
            if isinstance(job, Shrink):
                return msgspec.json.encode(Reply(shrunk=_shrink(job.case, job.breach)))
            if isinstance(job, Search):
                return msgspec.json.encode(Reply(tally=search(request.profile, range(job.start, job.stop))))
            return msgspec.json.encode(Reply(_grade(job, Path(request.out), scratch)))
    except InputError as error:
        place = f"{job.case.scenario.path}: " if isinstance(job, Grade) else ""
        return msgspec.json.encode(Reply(bad_input=f"{place}{error}"))


if __name__ == "__main__":
    from canary.agents.task_scripts import warm_up
    from canary.spec.profile_loader import REFERENCE, load_profile

    warm_up()
    search(load_profile(REFERENCE), range(3))  # Fills the caches that every fork would otherwise fill again.
    fork_server.serve(SimulatorJob, isolation.best_box())
