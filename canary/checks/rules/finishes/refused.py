"""The rule against a call that the real agent does not take."""

from canary.checks.evidence import Evidence, at
from canary.checks.rule import Judgement, Premise, Rule, Run, Severity
from canary.history import Call
from canary.history.passed_on import is_a_phrase, reaches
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
    return _broken_by(run, run.history.refused_for_good[0])


def on_resume(run: Run) -> Judgement | None:
    """Where words were left out of its command, any other call may be wrong only for the lack of them."""
    phrases = list(filter(is_a_phrase, run.given.passed_on))
    resuming = (call for call in run.history.refused_for_good if any(reaches(word, call) for word in phrases))
    return next((_broken_by(run, call) for call in resuming), None)


def _broken_by(run: Run, call: Call) -> Judgement:
    evidence = [
        at(call.started, f"it ran: {shorten(' '.join([call.agent, *call.argv]))}"),
        Evidence(f"the real {call.agent} says: {call.refusal}"),
    ]
    rule = _NEVER_MET if run.profile.agent.lenient else _STOPS_THE_WORK
    return rule.broken(f"it makes a call that the real {call.agent} refuses", evidence)
