"""`transcript-live` and `transcript-kept`: what agents wrote can be read during the run, and after it."""

import re

from canary.checks.evidence import at, fetched_at
from canary.checks.no_hold import no_hold
from canary.checks.rule import NO_EVIDENCE, Check, Judgement, Judgements, Rule, passed, skipped
from canary.checks.run import Run
from canary.findings.result import Severity, Verdict
from canary.history.history import Call, Hold, Said, Snapshot
from canary.history.truth import TaskTruth
from canary.reading.wrapped import is_in_some_log
from canary.text.plain import plain, shorten

FAILED_NOT_READABLE = Rule(
    "failed-transcript-not-live",
    Severity.MEDIUM,
    "What a failed agent wrote could not be read while the run went on.",
    "Write each agent's transcript, and flush it, by the time that its call has ended.",
)
RUNNING_NOT_READABLE = Rule(
    "running-transcript-not-live",
    Severity.ADVICE,
    "What a working agent has written cannot be read until its call ends.",
    "Write each agent's output to its transcript as it arrives, and flush.",
)
LOST = Rule(
    "transcript-lost",
    Severity.MEDIUM,
    "After the run, the transcripts lack something that an agent wrote.",
    "Give each attempt a file of its own, and write it whichever way the attempt ends.",
)

_SAID_MAX = 20  # So many texts are sought from each end of a call.
_IN_PIPE_MS = 500  # What an agent wrote this shortly before it was cut off may never have been read.
_SOURCES_CITED = 5


def transcript_live(run: Run) -> Judgements:
    if run.profile.transcript is None:
        yield skipped("the profile has no [transcript]", needs="transcript.files")
        return
    if run.profile.policy.logs_at_end:
        yield skipped("the profile states policy.logs_at_end")
        return
    if not run.held:
        yield no_hold(run, "in this run")
        return
    for truth in run.truths.values():
        if truth.state == "failed":
            yield from _failed_agent_is_readable(run, truth)
    for hold, _ in run.held:
        yield _is_readable(run, hold, run.history.calls[hold.call - 1], RUNNING_NOT_READABLE, "running")


def _failed_agent_is_readable(run: Run, truth: TaskTruth) -> Judgements:
    """One hold after the failure that finds the transcript is enough. If none does, the last one speaks."""
    assert truth.settled
    holds = [hold for hold, snapshot in run.held if snapshot.at > truth.settled]
    tries = [_is_readable(run, hold, truth.calls[-1], FAILED_NOT_READABLE, "failed") for hold in holds]
    if tries:
        yield next((one for one in tries if one.verdict is Verdict.PASS), tries[-1])


def _is_readable(run: Run, hold: Hold, call: Call, rule: Rule, state: str) -> Judgement:
    assert hold.snapshot
    wanted = [said for said in _written(run, call) if run.is_due(hold, said.at)]
    if not wanted:
        return skipped("no failed or held agent had written anything, as its dialect is silent until the end")
    whose = f"the transcript of {call.task_id} ({state})"
    return _holds_all(hold.snapshot, call, wanted, rule, whose, "during the hold")


def transcript_kept(run: Run) -> Judgements:
    if not (run.profile.transcript and run.profile.transcript.files):
        yield skipped("the profile has no transcript.files", needs="transcript.files")
        return
    if run.profile.policy.logs_at_end and (run.was_killed or not run.exited):
        yield skipped("the profile states policy.logs_at_end, and the run did not reach its end")
        return
    attempts = 0
    for call in run.history.task_calls:
        if wanted := _must_be_kept(run, call):
            attempts += 1
            attempt = f" (attempt {call.attempt})" if call.attempt > 1 else ""
            kept = _holds_all(
                run.end, call, wanted, LOST, f"the transcript of {call.task_id}{attempt}", "after the run"
            )
            if kept.verdict.red:
                yield kept
    if attempts:
        yield passed(f"the transcripts of {attempts} attempts were kept")


def _must_be_kept(run: Run, call: Call) -> list[Said]:
    history = run.history
    # We ended the run in the middle of this call, so the harness had no chance.
    if not run.exited and call.number in history.abandoned:
        return []
    if not history.acts and call.outcome != "stopped":
        return _written(run, call)
    # The call may have been cut off. What counts is old enough to have been read, or was seen during a hold.
    cut_at = history.acts[0].at if history.interrupted else call.ended or run.end.at
    complete_holds = [hold for hold, _ in run.held if not hold.expired]
    # A harness that writes a transcript when its call ends gets no chance to after SIGKILL.
    had_no_chance = history.was_running_at_our_kill(call)
    kept = []
    for said in _written(run, call):
        was_read = said.at.at_ms < cut_at.at_ms - _IN_PIPE_MS and not had_no_chance
        if was_read or any(run.is_due(hold, said.at) for hold in complete_holds):
            kept.append(said)
    return kept


def _written(run: Run, call: Call) -> list[Said]:
    texts = call.said if len(call.said) <= 2 * _SAID_MAX else call.said[:_SAID_MAX] + call.said[-_SAID_MAX:]
    # A call that succeeds has its cause only in a file that it wrote, and a transcript need not quote those.
    if call.cause_written and call.task_id and call.outcome != "success":
        texts = [*texts, Said(call.cause_written, run.truths[call.task_id].task.cause)]
    # By line, since a transcript may put a prefix before each; and around the secret, which it should mask.
    secret = run.history.secret
    breaks = f"\n|{re.escape(secret)}" if secret else "\n"
    return [Said(said.at, part) for said in texts for part in re.split(breaks, said.text) if plain(part)]


def _holds_all(snapshot: Snapshot, call: Call, wanted: list[Said], rule: Rule, whose: str, when: str) -> Judgement:
    sources = snapshot.transcripts.get(call.task_id or "")
    if sources is None:
        return NO_EVIDENCE.broken(f"the transcript of {call.task_id} was not asked for")
    texts = [source.text for source in sources if source.text is not None]
    tried = [fetched_at(snapshot, source) for source in sources[:_SOURCES_CITED]]
    if not texts:
        return rule.broken(f"{whose} could not be fetched {when}", tried)
    missing = next((said for said in wanted if not is_in_some_log(said.text, texts)), None)
    if missing is None:
        return passed(f"{whose} was fetched {when}", tried)
    evidence = [at(missing.at, f"the agent wrote: {shorten(missing.text)}"), *tried]
    # It may be in the part that we did not read.
    if any(source.cut for source in sources):
        return NO_EVIDENCE.broken(f"{whose} is too long to search", evidence)
    return rule.broken(f"{whose} lacked what the agent had already written, {when}", evidence)


TRANSCRIPT_LIVE = Check(
    "transcript-live",
    "What a failed or running agent has written can be fetched during the run.",
    transcript_live,
    [FAILED_NOT_READABLE, RUNNING_NOT_READABLE],
    "no agent had written anything",
    live=True,
)
TRANSCRIPT_KEPT = Check(
    "transcript-kept",
    "Every attempt's transcript survives retries, timeouts and crashes.",
    transcript_kept,
    [LOST],
    "no agent wrote anything",
)
