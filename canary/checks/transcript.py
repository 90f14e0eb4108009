"""`transcript-live` and `transcript-kept`: what agents wrote can be read during the run, and after it."""

import re

from canary.checks.common import at, combine, describe, is_due, no_hold
from canary.model.finding import Finding, Verdict
from canary.model.history import Call, History, Hold, Said, Snapshot
from canary.model.plain import plain, shorten
from canary.model.truth import task_truths

_SAID_MAX = 20  # From each end of a call.
_IN_FLIGHT_MS = 500
_ADVICE = "Write each agent's output to its transcript as it arrives, and flush."


def transcript_live(history: History) -> Finding:
    if history.profile.transcript is None:
        return Finding.skipped("the profile has no [transcript]")
    holds = [hold for hold in history.holds if hold.snapshot]
    if not holds or history.profile.fail_fast:
        return no_hold(history, "in this run")
    found = task_truths(history)
    findings = []
    for truth in found.values():
        if truth.state == "failed" and truth.settled:
            after = [hold for hold in holds if hold.snapshot and hold.snapshot.at > truth.settled]
            tries = [_fetched(history, hold, truth.calls[-1], truth.task.cause, "failed") for hold in after]
            findings += [finding for finding in tries if finding.verdict is Verdict.PASS][:1] or tries[-1:]
    for hold in holds:
        call = history.calls[hold.call - 1]
        findings.append(_fetched(history, hold, call, found[hold.task_id].task.cause, "running"))
    return combine(findings, "no agent had written anything")


def _fetched(history: History, hold: Hold, call: Call, cause: str, state: str) -> Finding:
    assert hold.snapshot
    wanted = [said for said in _written(history, call, cause) if is_due(history, hold, said.at)]
    if not wanted:
        return Finding.skipped("no failed or held agent had written anything, as its dialect is silent until the end")
    whose = f"the transcript of {call.task_id} ({state})"
    return _search(hold.snapshot, call, wanted, whose, "during the hold", _ADVICE)


def transcript_kept(history: History) -> Finding:
    transcript, snapshot = history.profile.transcript, history.last_snapshot
    if not (transcript and transcript.files and snapshot):
        return Finding.skipped("the profile has no transcript.files")
    tasks = {task.id: task for task in history.tasks}
    findings = []
    for call in history.calls:
        if call.task_id is None or (history.ending != "exited" and call.number in history.abandoned):
            continue
        wanted = _written(history, call, tasks[call.task_id].cause)
        if history.acts or call.outcome == "stopped":  # Its last words may have been in the pipe when it was cut off.
            seen = [hold for hold in history.holds if hold.snapshot and not hold.expired]
            end = history.acts[0].at if history.interrupted else call.ended or snapshot.at
            wanted = [
                s
                for s in wanted
                if s.at.at_ms < end.at_ms - _IN_FLIGHT_MS or any(is_due(history, h, s.at) for h in seen)
            ]
        if wanted:
            whose = f"the transcript of {call.task_id}" + (f" (attempt {call.attempt})" if call.attempt > 1 else "")
            advice = "Give each attempt a file of its own, and write it whichever way the attempt ends."
            findings.append(_search(snapshot, call, wanted, whose, "after the run", advice))
    if findings and all(finding.verdict is Verdict.PASS for finding in findings):
        return Finding.passed(f"the transcripts of {len(findings)} attempts were kept")
    return combine(findings, "no agent wrote anything")


def _written(history: History, call: Call, cause: str) -> list[Said]:
    said = call.said if len(call.said) <= 2 * _SAID_MAX else call.said[:_SAID_MAX] + call.said[-_SAID_MAX:]
    said = said + ([Said(call.cause_written, cause)] if call.cause_written else [])
    # By line, since a transcript may put a prefix before each; and around the secret, which it should mask.
    breaks = "\n" + (f"|{re.escape(history.secret)}" if history.secret else "")
    return [Said(entry.at, part) for entry in said for part in re.split(breaks, entry.text) if plain(part)]


def _search(snapshot: Snapshot, call: Call, wanted: list[Said], whose: str, when: str, advice: str) -> Finding:
    sources = snapshot.transcripts.get(call.task_id or "")
    if sources is None:
        return Finding.unknown(f"the transcript of {call.task_id} was not asked for")
    texts = [plain(source.text) for source in sources if source.text is not None]
    tried = [at(snapshot.at, describe(source)) for source in sources[:5]]
    if not texts:
        return Finding.failed(f"{whose} could not be fetched {when}", tried, advice)
    for said in wanted:
        if not any(plain(said.text) in text for text in texts):
            evidence = [at(said.at, f"the agent wrote: {shorten(said.text)}"), *tried]
            if any(source.cut for source in sources):
                return Finding.unknown(f"{whose} is too long to search", evidence)
            return Finding.failed(f"{whose} lacked what the agent had already written, {when}", evidence, advice)
    return Finding.passed(f"{whose} was fetched {when}", tried)
