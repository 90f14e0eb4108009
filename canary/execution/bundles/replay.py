"""A bundle on whichever machine it has come to: its case run again, or its history judged anew."""

import contextlib
import shlex
from pathlib import Path

from msgspec.structs import replace

from canary.checks import assess, judge
from canary.errors import CannotJudge, InputError
from canary.execution.bundles.masked_case import restored
from canary.execution.bundles.relocation import relocated
from canary.execution.bundles.writer import PATCH_FILE, PROFILE_FILE, move, scenario_file
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.one_case.results import strictly, with_check_results
from canary.findings.result import CheckResult, Result, Verdict
from canary.history import History
from canary.history.bundle import BundleRecord, load_history
from canary.history.project import ProjectState
from canary.history.timeline import Timeline
from canary.report.timeline import timeline_of
from canary.runner.workspace.scratch import guarded_scratch
from canary.spec import Case, Profile, Scenario
from canary.spec.profile_loader import load_profile, on_this_machine
from canary.spec.regex_places import naming_slow_regexes
from canary.spec.scenario_loader import load_scenario


def case_in(folder: Path, record: BundleRecord, here: Path) -> Case:
    """The bundle's scenario and profile, on the checkout that the folder `here` is in."""
    case, profile = record.case, record.case.profile.with_sandbox(True)  # A bundle cannot turn it off.
    if profile.patch and not profile.is_bundled:
        profile = replace(profile, given_as=str(folder / PATCH_FILE))
    elif not profile.is_bundled:
        profile = _beside_its_file(relocated(profile, record.harness, here), folder)
    scenario = replace(_unmasked(case.scenario), path=str(folder / scenario_file(case)))
    return replace(case, scenario=scenario, profile=on_this_machine(profile))


def _beside_its_file(profile: Profile, bundle: Path) -> Profile:
    """The user's own file gives back what was masked, and says whether there is a sandbox."""
    with contextlib.suppress(InputError):
        own = load_profile(profile.path).file
        profile = replace(profile, file=restored(profile.file, own)).with_sandbox(own.sandbox)
        if replace(profile.file, version=own.version) == own:
            return replace(profile, given_as=profile.path)
    return replace(profile, given_as=str(bundle / PROFILE_FILE))


def _unmasked(scenario: Scenario) -> Scenario:
    with contextlib.suppress(InputError):
        return replace(scenario, file=restored(scenario.file, load_scenario(Path(scenario.path)).file))
    return scenario


def run_again(case: Case, original: Path, out: Path) -> tuple[Result, ProjectState | None]:
    """Also the state of the project that it ran on. The new bundle never replaces the one that we were given."""
    with guarded_scratch() as scratch, CaseRunner(scratch) as runner:
        result = move(runner.run(case).judged(), out, f"{original.resolve().name}-again")
        if case.profile.given_as == str(original / PROFILE_FILE):  # `canary run` would take that folder as profile_dir.
            result = replace(result, repeat=shlex.join(["canary", "repro", str(original)]))
        project = runner.projects.of(case.profile)
        return result, project.state if project else None


def judge_bundle(folder: Path, record: BundleRecord) -> Result:
    """What today's checks say of the saved history."""
    check_results = judge_again(record.case, load_history(folder))
    return with_check_results(replace(record.result, bundle=None), record.case, check_results)


def judge_again(case: Case, history: History) -> list[CheckResult]:
    from canary.runplan.simulator.simulation import judge_simulated

    with naming_slow_regexes(case.profile, case.scenario):
        return strictly(case, judge_simulated(history) if history.given.sim else judge(history))


def timeline_in(result: Result) -> Timeline | None:
    """Of the history in its bundle, if it has one."""
    if result.bundle is None:
        return None
    history = load_history(Path(result.bundle))
    return timeline_of(history, assess(history).highlights)


def failed_again(before: Result, now: Result) -> list[str]:
    """The checks of the old defects that are there again. One that skips now has not passed: that raises."""
    check_results = {checked.check: checked for checked in now.checks}
    same = []
    for defect in before.defects:
        checked = check_results.get(defect.check, CheckResult(verdict=Verdict.SKIP, message="it did not run"))
        if _is_same(defect, checked):
            same.append(defect.check)
        elif checked.verdict is Verdict.SKIP and not now.verdict.red:
            raise CannotJudge(f"{defect.check} was not judged this time: {checked.message}")
    # Or `git bisect` would take a commit on which nothing can be seen for a bad one.
    if not same and now.verdict is Verdict.UNKNOWN:
        raise CannotJudge(f"{now.defects[0].check} could not be judged this time: {now.defects[0].message}")
    return same


def _is_same(before: CheckResult, now: CheckResult) -> bool:
    """A check's name stands for any of its codes."""
    return now.verdict is before.verdict and any(code in (now.check, *now.codes) for code in before.codes)
