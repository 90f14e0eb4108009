"""Finds how an agent says that all is done: by a marker or by a file, with which alone the harness stops early."""

import re
import shlex

from msgspec.structs import replace

from canary.onboarding.clues import Clues
from canary.onboarding.draft import Draft, literal
from canary.onboarding.learn.side_calls import SideCallFinder
from canary.onboarding.trials import SPARE_CALLS, Attempt, Trial, Trials, healthy
from canary.reading.pace import signs_of_trouble

TASKS = 2
_CANDIDATES_MAX = 4
_MAKES_A_FILE = re.compile(r"\b(?:create|touch|write|make|drop)\b(.{0,80})", re.IGNORECASE)
_FILE_NAME = re.compile(r"[\w./-]*[./_][\w./-]*\w|\b[A-Z]{3,}\b")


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
        # With no marker, it may give up for want of progress after just as many calls.
        if calls_made(trial) == calls_made(control) > TASKS:
            return signs_of_trouble(trial.history) < signs_of_trouble(control.history)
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


def learn_stop_file(
    trials: Trials, draft: Draft, clues: Clues, told: list[str], side_calls: SideCallFinder
) -> Draft | None:
    """As in `while [ ! -e DONE ]`. The file is named in `told`, which an agent reads, and in the harness's code."""
    names = (name for rest in _MAKES_A_FILE.findall("\n".join(told)) for name in _FILE_NAME.findall(rest))
    known = [name for name in dict.fromkeys(names) if name.split("/")[-1] in clues.code and name not in clues.files]
    drafts = [draft.with_agent(after_success=_made_by_the_last_task(name)) for name in known if _is_inside(name)]
    with trials.in_turn([with_calls_to_spare(one) for one in drafts[:_CANDIDATES_MAX]]) as tried:
        for trial in tried:
            if trial.ended_well and len(side_calls.work_calls(trial)) == TASKS:
                return side_calls.added_to(trial.draft, trial)
    return None


def _is_inside(name: str) -> bool:
    return not name.startswith("/") and ".." not in name


def _made_by_the_last_task(name: str) -> list[str]:
    path = shlex.quote(f"./{name}")
    line = literal(f'mkdir -p "$(dirname {path})"; touch {path}' if "/" in name else f"touch {path}")
    return ["sh", "-c", f"{{% if task.id == tasks[-1].id %}}{line}{{% endif %}}"]
