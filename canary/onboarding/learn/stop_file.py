"""Finds a file that an agent makes to end the loop, where there is no marker: `while [ ! -e DONE ]`."""

import re
import shlex

from canary.onboarding.clues import Clues
from canary.onboarding.draft import Draft, literal
from canary.onboarding.learn.marker import TASKS, with_calls_to_spare
from canary.onboarding.learn.side_calls import SideCallFinder
from canary.onboarding.trials import Trials

_CANDIDATES_MAX = 4
_MAKES_A_FILE = re.compile(r"\b(?:create|touch|write|make|drop)\b(.{0,80})", re.IGNORECASE)
_FILE_NAME = re.compile(r"[\w./-]*[./_][\w./-]*\w|\b[A-Z]{3,}\b")


def learn(trials: Trials, draft: Draft, clues: Clues, told: list[str], side_calls: SideCallFinder) -> Draft | None:
    """`told` are the texts that an agent reads. The harness must know the name too, and the file must not be there."""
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
