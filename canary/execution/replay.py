"""A bundle on whichever machine it has come to: its case, ready to run, and its history, judged anew."""

from pathlib import Path

from msgspec.structs import replace

from canary.checks import judge
from canary.execution.bundle_writer import PATCH_FILE, PROFILE_FILE, scenario_file
from canary.execution.results import strictly
from canary.model.bundle import Record
from canary.model.case import Case
from canary.model.finding import Finding
from canary.model.history import History
from canary.model.profile_loader import on_this_machine


def case_in(folder: Path, record: Record) -> Case:
    """`profile_dir` is where the profile was, if that exists here, and otherwise the current folder."""
    case, profile = record.case, record.case.profile
    if profile.patch and not profile.is_bundled:
        profile = replace(profile, given_as=str(folder / PATCH_FILE))
    elif not profile.is_bundled and not Path(profile.path).is_file():
        profile = replace(profile, given_as=str(folder / PROFILE_FILE), path=str(Path.cwd() / PROFILE_FILE))
    elif not profile.is_bundled:
        profile = replace(profile, given_as=profile.path)
    scenario = replace(case.scenario, path=str(folder / scenario_file(case)))
    return replace(case, scenario=scenario, profile=on_this_machine(profile))


def judge_again(case: Case, history: History) -> list[Finding]:
    from canary.sim.simulation import judge_simulated

    return strictly(case, judge_simulated(history) if history.sim else judge(history))
