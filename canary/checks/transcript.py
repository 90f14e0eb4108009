"""`transcript-live`: what a failed or running agent has written can be fetched while the run is going."""

from canary.checks.common import at, combine, describe, is_due, no_hold
from canary.model.finding import Finding, Verdict
from canary.model.history import Call, History, Hold, Said
from canary.model.plain import plain, shorten
from canary.model.truth import fates

_SAID_MAX = 20  # From each end of a call.
_ADVICE = "Write each agent's output to its transcript as it arrives, and flush."


def transcript_live(history: History) -> Finding:
    if history.profile.transcript is None:
        return Finding.skipped("the profile has no [transcript]")
    holds = [hold for hold in history.holds if hold.look]
    if not holds or history.profile.fail_fast:
        return no_hold(history, "in this run")
    found = fates(history)
    findings = []
    for fate in found.values():
        if fate.state == "failed" and fate.settled:
            after = [hold for hold in holds if hold.look and hold.look.at > fate.settled]
            tries = [_fetched(history, hold, fate.calls[-1], fate.task.cause, "failed") for hold in after]
            findings += [finding for finding in tries if finding.verdict is Verdict.PASS][:1] or tries[-1:]
    for hold in holds:
        call = history.calls[hold.call - 1]
        findings.append(_fetched(history, hold, call, found[hold.task_id].task.cause, "running"))
    return combine(findings, "no agent had written anything")


def _fetched(history: History, hold: Hold, call: Call, cause: str, state: str) -> Finding:
    assert hold.look
    wanted = call.said if len(call.said) <= 2 * _SAID_MAX else call.said[:_SAID_MAX] + call.said[-_SAID_MAX:]
    wanted = wanted + ([Said(call.cause_written, cause)] if call.cause_written else [])
    wanted = [said for said in wanted if is_due(history, hold, said.at) and plain(said.text)]
    if not wanted:
        return Finding.skipped("no failed or held agent had written anything, as its dialect is silent until the end")
    sources = hold.look.transcripts.get(call.task_id or "")
    if sources is None:
        return Finding.unknown(f"the transcript of {call.task_id} was not asked for")
    whose = f"the transcript of {call.task_id} ({state})"
    texts = [plain(source.text) for source in sources if source.text is not None]
    tried = [at(hold.look.at, describe(source)) for source in sources[:5]]
    if not texts:
        return Finding.failed(f"{whose} could not be fetched during the hold", tried, _ADVICE)
    for said in wanted:
        for line in said.text.split("\n"):  # By line: a transcript may put a prefix before each.
            if not any(plain(line) in text for text in texts):
                evidence = [at(said.at, f"the agent wrote: {shorten(line)}"), *tried]
                if any(source.cut for source in sources):
                    return Finding.unknown(f"{whose} is too long to search", evidence)
                return Finding.failed(f"{whose} lacked what the agent had already written", evidence, _ADVICE)
    return Finding.passed(f"{whose} was fetched during the hold", tried)
