"""From what the checks said of a case to its result."""

from collections.abc import Iterable

from msgspec.structs import replace

from canary.checks import CHECKS, rule
from canary.checks.rule import NO_EVIDENCE
from canary.execution.one_case.outcome import CaseOutcome, RunOptions
from canary.findings.result import CheckResult, Result, Unjudged, Verdict, worst
from canary.history import SIGNALS, History
from canary.history.steps import failed_steps
from canary.history.timeline import Highlights
from canary.report.timeline import timeline_of
from canary.spec import Case
from canary.spec.case import Skip
from canary.spec.rarity import rarity_of


def result_of(
    case: Case,
    check_results: list[CheckResult],
    seconds: float = 0.0,
    isolated: bool | None = None,
    notes: Iterable[str] = (),
) -> Result:
    result = Result(
        harness=case.profile.file.name,
        scenario=case.scenario.name,
        title=case.scenario.file.title,
        io=case.io,
        agent=case.agent,
        seed=case.seed,
        rarity=rarity_of(case.scenario.file),
        profile=None if case.profile.is_bundled else case.profile.path,
        verdict=Verdict.SKIP,
        seconds=round(seconds, 3),
        isolated=isolated,
        repeat=case.repeat,
        notes=list(notes),
    )
    return with_check_results(result, case, check_results)


def with_check_results(result: Result, case: Case, check_results: list[CheckResult]) -> Result:
    """The result with these checks, and the verdict that follows from them."""
    proving = [checked for checked in check_results if checked.check in case.scenario.file.proves]
    untested = [checked for checked in proving if checked.verdict is Verdict.SKIP]
    verdict, reason = worst(checked.verdict for checked in check_results), None
    if verdict is Verdict.SKIP:
        reason = (untested or check_results)[0].message
    elif verdict is Verdict.PASS and proving and untested == proving:
        # What passed is not what the scenario is there for, so the case proves nothing.
        verdict = Verdict.SKIP
        reason = "; ".join(f"{checked.check} was not tested: {checked.message}" for checked in untested)
    names = [checked.check for checked in untested]
    proves = case.scenario.file.proves
    return replace(result, verdict=verdict, skip_reason=reason, proves=proves, untested=names, checks=check_results)


def skipped(case: Case, skip: Skip) -> Result:
    return result_of(case, [check.result([rule.skipped(*skip)]) for check in CHECKS.values()])


def why_in_vain(case: Case, history: History, check_results: list[CheckResult]) -> Skip | None:
    """A variation whose fault never came to pass has shown nothing, and nobody could correct it."""
    file = case.scenario.file
    has_a_fault = file.has_failing_step or any(entry.then for entry in file.side_entries)
    if not (case.scenario.is_variation and has_a_fault) or failed_steps(history) or history.did(*SIGNALS):
        return None
    if any(checked.verdict.red for checked in check_results):
        return None
    return Skip("the harness did not reach that step by way of our stand-in")


def unjudged(case: Case, message: str, output: str = "") -> CaseOutcome:
    why = Unjudged(scenario=case.scenario.name, io=case.io, message=message, output=output, repeat=case.repeat)
    return CaseOutcome(unjudged=why)


def strictly(case: Case, check_results: list[CheckResult]) -> list[CheckResult]:
    """A variation is made for any harness, and so cannot know that this one has the evidence."""
    proves = case.scenario.file.proves if case.profile.file.strict and not case.scenario.is_variation else []
    return [_unknown(f) if f.check in proves and f.verdict is Verdict.SKIP else f for f in check_results]


def _unknown(checked: CheckResult) -> CheckResult:
    message = f"the scenario is there to prove this, so it may not skip, but {checked.message}"
    return CHECKS[checked.check].result([NO_EVIDENCE.broken(message)])


def outcome_of(result: Result, history: History, highlights: Highlights, options: RunOptions) -> CaseOutcome:
    return CaseOutcome(
        result,
        history=history if options.history else None,
        timeline=timeline_of(history, highlights) if options.timeline else None,
    )
