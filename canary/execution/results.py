"""From a case's findings to its result."""

from collections.abc import Iterable

from msgspec.structs import replace

from canary.checks import CHECKS, rule
from canary.checks.evidence import Evidence
from canary.checks.rule import NO_EVIDENCE
from canary.checks.rules.finishes import CRASHED, FINISHES
from canary.execution.outcome import CaseOutcome, RunOptions
from canary.findings.result import Finding, Result, Unjudged, Verdict, worst
from canary.findings.timeline import Highlights
from canary.history.history import History
from canary.report.timeline import timeline_of
from canary.spec.case import Case

_LAST_LINES_CITED = 5


def result_of(
    case: Case, findings: list[Finding], seconds: float = 0.0, isolated: bool | None = None, notes: Iterable[str] = ()
) -> Result:
    result = Result(
        engine=case.profile.file.name,
        scenario=case.scenario.name,
        title=case.scenario.file.title,
        io=case.io,
        agent=case.agent,
        seed=case.seed,
        verdict=Verdict.SKIP,
        seconds=round(seconds, 3),
        isolated=isolated,
        repeat=case.repeat,
        notes=list(notes),
    )
    return with_findings(result, case, findings)


def with_findings(result: Result, case: Case, findings: list[Finding]) -> Result:
    """The result with these findings, and the verdict that follows from them."""
    proving = [finding for finding in findings if finding.check in case.scenario.file.proves]
    untested = [finding for finding in proving if finding.verdict is Verdict.SKIP]
    verdict, reason = worst(finding.verdict for finding in findings), None
    if verdict is Verdict.SKIP:
        reason = (untested or findings)[0].message
    elif verdict is Verdict.PASS and proving and untested == proving:
        # What passed is not what the scenario is there for, so the case proves nothing.
        verdict = Verdict.SKIP
        reason = "; ".join(f"{finding.check} was not tested: {finding.message}" for finding in untested)
    names = [finding.check for finding in untested]
    proves = case.scenario.file.proves
    return replace(result, verdict=verdict, skip_reason=reason, proves=proves, untested=names, checks=findings)


def skipped(case: Case, reason: str) -> Result:
    # No key puts a case on virtual time within reach of another engine.
    needs = None if case.scenario.file.sim or reason != case.why_not() else next(iter(case.lacking()), None)
    return result_of(case, [check.finding([rule.skipped(reason, needs)]) for check in CHECKS.values()])


def unjudged(case: Case, message: str, output: str = "") -> CaseOutcome:
    why = Unjudged(scenario=case.scenario.name, io=case.io, message=message, output=output, repeat=case.repeat)
    return CaseOutcome(unjudged=why)


def strictly(case: Case, findings: list[Finding]) -> list[Finding]:
    proves = case.scenario.file.proves if case.profile.file.strict else []
    return [_unknown(f) if f.check in proves and f.verdict is Verdict.SKIP else f for f in findings]


def _unknown(finding: Finding) -> Finding:
    message = f"the scenario is there to prove this, so it may not skip, but {finding.message}"
    return CHECKS[finding.check].finding([NO_EVIDENCE.broken(message)])


def stopped_by_scenario(case: Case, why: Unjudged, control: Result) -> Result:
    """The engine starts without the scenario's environment and uncommitted work, and does not start with them."""
    env = " ".join(f"{name}={value}" for name, value in case.scenario.file.env.items())
    reason = "no agent ran" if env else "the engine declines to start beside uncommitted work"
    findings = {name: check.finding([rule.skipped(reason)]) for name, check in CHECKS.items()}
    if env:
        last_words = map(Evidence, why.output.split("\n")[-_LAST_LINES_CITED:])
        crashed = CRASHED.broken(f"with {env}, the engine does not get as far as an agent", last_words)
        findings[FINISHES.name] = FINISHES.finding([crashed])
    result = result_of(case, list(findings.values()), control.seconds, control.isolated, control.notes)
    return replace(result, enforced=control.enforced)


def outcome_of(result: Result, history: History, highlights: Highlights, options: RunOptions) -> CaseOutcome:
    return CaseOutcome(
        result,
        history=history if options.history else None,
        timeline=timeline_of(history, highlights) if options.timeline else None,
    )
