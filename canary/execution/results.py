"""From a case's findings to its result."""

from collections.abc import Iterable

import msgspec

from canary.checks import CHECKS
from canary.execution.outcome import CaseOutcome, RunOptions
from canary.model.case import Case
from canary.model.finding import Finding, Result, Unjudged, Verdict, worst
from canary.model.history import History
from canary.report.timeline import timeline_of


def result_of(
    case: Case, findings: list[Finding], seconds: float = 0.0, isolated: bool | None = None, notes: Iterable[str] = ()
) -> Result:
    return Result(
        engine=case.profile.file.name,
        scenario=case.scenario.name,
        title=case.scenario.file.title,
        io=case.io,
        agent=case.agent,
        seed=case.seed,
        verdict=worst(finding.verdict for finding in findings),
        seconds=round(seconds, 3),
        isolated=isolated,
        repeat=case.repeat,
        notes=list(notes),
        untested=[f.check for f in findings if f.check in case.scenario.file.proves and f.verdict is Verdict.SKIP],
        checks=findings,
    )


def skipped(case: Case, reason: str) -> Result:
    return result_of(case, [Finding(check=name, verdict=Verdict.SKIP, message=reason) for name in CHECKS])


def strictly(case: Case, findings: list[Finding]) -> list[Finding]:
    proves = case.scenario.file.proves if case.profile.file.strict else []
    return [_unknown(f) if f.check in proves and f.verdict is Verdict.SKIP else f for f in findings]


def _unknown(finding: Finding) -> Finding:
    message = f"the scenario is there to prove this, so it may not skip, but {finding.message}"
    return msgspec.structs.replace(finding, verdict=Verdict.UNKNOWN, message=message)


def stopped_by_scenario(case: Case, why: Unjudged, control: Result) -> Result:
    env = " ".join(f"{name}={value}" for name, value in case.scenario.file.env.items())
    failed = Finding.failed(f"with {env}, the engine does not get as far as an agent", why.output.split("\n")[-5:])
    skipped = Finding.skipped("no agent ran" if env else "the engine declines to start beside uncommitted work")
    checks = [
        msgspec.structs.replace(failed if env and name == "finishes" else skipped, check=name, promise=check.promise)
        for name, check in CHECKS.items()
    ]
    return msgspec.structs.replace(control, verdict=worst(c.verdict for c in checks), checks=checks, bundle=None)


def outcome_of(result: Result, history: History, options: RunOptions) -> CaseOutcome:
    return CaseOutcome(
        result,
        history=history if options.history else None,
        timeline=timeline_of(history) if options.timeline else None,
    )
