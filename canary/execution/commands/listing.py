"""`canary list --engine`: the scenarios that a harness can be run on, and its variations as files."""

from collections.abc import Iterable
from pathlib import Path

from canary.errors import CannotJudge, InputError
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.varying import Wanted, find_targets, vary_jobs
from canary.report import files
from canary.runner.workspace.scratch import guarded_scratch
from canary.spec import Profile, Scenario
from canary.spec.scenario_loader import load_scenario
from canary.text.toml_text import document


def scenarios_for(profile: Profile, targets: Iterable[str], save_in: Path | None) -> list[Scenario]:
    paths, wanted = find_targets(targets, all_variations=True)
    variations = _variations(profile, wanted)
    if save_in:
        _save(variations, save_in)
    return [*map(load_scenario, paths), *variations]


def _variations(profile: Profile, wanted: Wanted) -> list[Scenario]:
    scenarios = []
    for job in vary_jobs(profile, wanted, "pipe", "auto", 0, (1, 1)):
        with guarded_scratch() as scratch, CaseRunner(scratch) as runner:
            found = runner.variations(job.survey)
        if not found.all:
            raise CannotJudge(f"we could not vary {found.not_varied[0]}. See `canary run all-succeed`.")
        scenarios += [variation.scenario for variation in job.chosen(found)]
    return scenarios


def _save(variations: list[Scenario], folder: Path) -> None:
    if not variations:
        raise InputError("--save: no variation is listed. Name one, or `variations` for all.")
    texts = {folder / f"{scenario.name}.toml": document(scenario.file).encode() for scenario in variations}
    for path, text in texts.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == text):
            raise InputError(f"{path}: the file exists, and may hold your edits. Remove it, or name another folder.")
    for path, text in texts.items():
        files.write(path, text)
