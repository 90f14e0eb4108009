"""Finds the completion marker: with calls to spare, the harness must stop when it is said, and not without it."""

from msgspec.structs import replace

from canary.onboarding.draft import Draft, literal
from canary.onboarding.learn.side_calls import SideCallFinder
from canary.onboarding.trials import SPARE_CALLS, Attempt, Trial, Trials, healthy

TASKS = 2


def learn(trials: Trials, draft: Draft, markers: list[str], side_calls: SideCallFinder) -> Draft | None:
    """The draft as it is, if the harness ends well with no marker. None if it does not, nor with any of these."""

    def calls_made(trial: Trial) -> float:
        return len(side_calls.work_calls(trial)) if trial.exited else float("inf")

    def stops_for(trial: Trial, control: Trial) -> bool:
        """Sooner than with no marker or, for a harness that gives up without one, with all its work done."""
        if not trial.ended_well or calls_made(trial) < TASKS:
            return False
        if draft.keys.work == "tasks":
            return calls_made(trial) == TASKS
        return calls_made(trial) < calls_made(control) or calls_made(control) <= TASKS

    drafts = [draft, *(draft.with_agent(says_done=literal(marker)) for marker in markers)]
    with trials.in_turn([with_calls_to_spare(one) for one in drafts]) as tried:
        control = next(tried)
        if control.ended_well and calls_made(control) == TASKS:
            return draft
        trial = next((trial for trial in tried if stops_for(trial, control)), None)
    if trial is None:
        return None
    # The last task repeats, so each further call says the marker again.
    policy = replace(draft.keys.policy, markers_needed=1 + int(calls_made(trial)) - TASKS)
    return side_calls.added_to(trial.draft.with_keys(policy=policy), trial)


def with_calls_to_spare(draft: Draft) -> Attempt:
    return Attempt(draft, healthy(TASKS, SPARE_CALLS), TASKS + SPARE_CALLS)
