"""The rule against a call that the real agent does not take."""

from canary.checks.evidence import Evidence, at
from canary.checks.rule import Judgement, Rule, Run, Severity
from canary.text.plain import shorten

CALL_REFUSED = Rule(
    "call-refused",
    Severity.HIGH,
    "The harness made a call that the real agent refuses.",
    "Correct the call. If it is right for the version that you use, put this finding into a baseline.",
)


def judge(run: Run) -> Judgement | None:
    # An interrupt may have come before it could try again.
    if run.history.interruption or not run.history.refused_for_good:
        return None
    call = run.history.refused_for_good[0]
    evidence = [
        at(call.started, f"it ran: {shorten(' '.join([call.agent, *call.argv]))}"),
        Evidence(f"the real {call.agent} says: {call.refusal}"),
    ]
    return CALL_REFUSED.broken(f"it makes a call that the real {call.agent} refuses", evidence)
