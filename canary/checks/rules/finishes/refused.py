"""The rule against a call that the real agent does not take."""

from canary.checks.evidence import Evidence, at
from canary.checks.rule import Judgement, Premise, Rule, Run, Severity
from canary.text.plain import shorten

CALL_REFUSED = Rule(
    "call-refused",
    Severity.HIGH,
    "The harness made a call that the real agent refuses.",
    "Correct the call. If it is right for the version that you use, put this finding into a baseline.",
)

_STOPS_THE_WORK = CALL_REFUSED._replace(spoils=Premise.REACHES_ITS_END | Premise.KNOWS_OUTCOME)
_NEVER_MET = CALL_REFUSED.with_fix(
    "Correct the call. If the harness has another way to make it, remove `agent.lenient`, so that it gets to try that."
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
    rule = _NEVER_MET if run.profile.agent.lenient else _STOPS_THE_WORK
    return rule.broken(f"it makes a call that the real {call.agent} refuses", evidence)
