"""`transcript-live`: what agents wrote can be read during the run."""

from canary.checks.choices import no_hold
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, Verdict, check, skipped
from canary.checks.transcripts import holds_all, texts_written
from canary.history import Call, Hold, TaskTruth

FAILED_NOT_READABLE = Rule(
    "failed-transcript-not-live",
    Severity.MEDIUM,
    "What a failed agent wrote could not be read while the run went on.",
    "Write each agent's transcript, and flush it, by the time that its call has ended.",
    rests_on=Premise.REACHES_ITS_END | Premise.KEEPS_TRANSCRIPT,
)
RUNNING_NOT_READABLE = Rule(
    "running-transcript-not-live",
    Severity.ADVICE,
    "What a working agent has written cannot be read until its call ends.",
    "Write each agent's output to its transcript as it arrives, and flush.",
    rests_on=Premise.REACHES_ITS_END | Premise.KEEPS_TRANSCRIPT,
)


@check(
    "What a failed or running agent has written can be fetched during the run.",
    when_silent="no agent had written anything",
    live=True,
)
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
        yield _is_readable(run, hold, run.history.calls[hold.call - 1], RUNNING_NOT_READABLE, "while that agent worked")


def _failed_agent_is_readable(run: Run, truth: TaskTruth) -> Judgements:
    """One hold after the failure that finds the transcript is enough. If none does, the last one speaks."""
    assert truth.settled
    holds = [hold for hold, snapshot in run.held if snapshot.at > truth.settled]
    tries = [_is_readable(run, hold, truth.calls[-1], FAILED_NOT_READABLE, "after it had failed") for hold in holds]
    if tries:
        yield next((one for one in tries if one.verdict is Verdict.PASS), tries[-1])


def _is_readable(run: Run, hold: Hold, call: Call, rule: Rule, when: str) -> Judgement:
    assert hold.snapshot
    wanted = [said for said in texts_written(run, call) if run.is_due(hold, said.at)]
    if not wanted:
        return skipped("no failed or held agent had written anything, as its dialect is silent until the end")
    return holds_all(run, hold.snapshot, call, wanted, rule, when)
