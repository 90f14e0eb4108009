"""`transcript-kept`: what agents wrote can be read after the run."""

from canary.checks.provocations import A_LONG_LINE, odd_output, place_of_cause
from canary.checks.rule import Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.checks.transcripts import first_missing, holds_all, texts_written
from canary.history import Call, Duty, Said

LOST = Rule(
    "transcript-lost",
    Severity.MEDIUM,
    "After the run, the transcripts lack something that an agent wrote.",
    "Give each attempt a file of its own, and write it whichever way the attempt ends.",
    spoils=Premise.KEEPS_TRANSCRIPT,
    rests_on=Premise.REACHES_ITS_END,
)

_LOST_WHEN_CUT_SHORT = LOST.variant(
    "the call was cut short", "Write an agent's output to its transcript as it arrives, and not when the call ends."
)
_KEEP_THE_ERROR = (
    "Write all that an agent writes to a file of its attempt's own, and also the error with which it fails."
)

_IN_PIPE_MS = 500  # What an agent wrote this shortly before it was cut off may never have been read.


@check("Every attempt's transcript survives retries, timeouts and crashes.", when_silent="no agent wrote anything")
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
            kept = holds_all(run, run.end, call, wanted, LOST, "after the run")
            if kept.rule is LOST:
                yield kept._replace(rule=_what_it_loses(run, call, wanted))
            elif kept.verdict.red:
                yield kept
    if attempts:
        yield passed(f"the transcripts of {attempts} attempts were kept")


def _what_it_loses(run: Run, call: Call, wanted: list[Said]) -> Rule:
    """If its failing twin loses a transcript too, it needs nothing special to lose one."""
    twin, missing = run.failing_twin, first_missing(run.end, call, wanted)
    lacks_only_its_cause = missing is not None and missing.at == call.written.cause_at
    if twin is None or any(first_missing(twin.end, one, _must_be_kept(twin, one)) for one in twin.history.task_calls):
        return LOST.with_fix(_KEEP_THE_ERROR) if lacks_only_its_cause else LOST
    if call.outcome == "stopped":
        return _LOST_WHEN_CUT_SHORT
    if lacks_only_its_cause and (place := place_of_cause(call)):
        fix = f"Write {place} to the transcript too."
        return LOST.variant(place, fix, rests_on=LOST.rests_on | Premise.READS_ALL_OUTPUT)
    odd = odd_output([call])
    return LOST.variant(*odd) if odd and odd.signature == A_LONG_LINE else LOST


def _must_be_kept(run: Run, call: Call) -> list[Said]:
    # We ended the run in the middle of this call, so the harness had no chance.
    if not run.exited and call.was_abandoned:
        return []
    signal = run.excuse(Duty.SEE_THROUGH)
    if not signal and call.outcome != "stopped":
        return texts_written(run, call)
    # The call may have been cut off. What counts is old enough to have been read, or was seen during a hold.
    cut_at = signal.at if signal and run.history.interruption else call.ended or run.end.at
    complete_holds = [hold for hold, _ in run.held if not hold.expired]
    # A harness that writes a transcript when its call ends gets no chance to after SIGKILL.
    had_no_chance = run.excuse(Duty.TIDY_UP, during=call)
    kept = []
    for said in texts_written(run, call):
        was_read = said.at.at_ms < cut_at.at_ms - _IN_PIPE_MS and not had_no_chance
        if was_read or any(run.is_due(hold, said.at) for hold in complete_holds):
            kept.append(said)
    return kept
