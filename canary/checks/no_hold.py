"""What a live check says when no hold lasted long enough to judge by."""

from canary.checks.choices import stopped_on_purpose
from canary.checks.evidence import at
from canary.checks.rule import NO_EVIDENCE, Judgement, skipped
from canary.checks.run import Run
from canary.history import Duty


def no_hold(run: Run, when: str) -> Judgement:
    if run.profile.stops_at_first_failure or stopped_on_purpose(run):
        return skipped(f"no agent was on hold {when}, as the harness stops after such a failure")
    if _harness_cut_the_last_hold_short(run):
        hold = run.history.holds[-1]
        began = at(hold.began, f"{hold.task_id} went on hold")
        return NO_EVIDENCE.broken("the harness ended the held agent, or exited, before we could look", [began])
    return skipped(f"no agent was on hold {when}")


def _harness_cut_the_last_hold_short(run: Run) -> bool:
    history = run.history
    if not history.holds or history.holds[-1].snapshot:
        return False
    # Under a time limit, or after our own signal, it was asked to.
    was_asked_to = run.given.time_limit_s or run.excuse(Duty.SEE_THROUGH) or run.excuse(Duty.ACCEPT_WORK)
    return run.exited and not was_asked_to
