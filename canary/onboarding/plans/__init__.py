"""The files of a project that may be its plan, each with the template that would make it from a scenario's tasks."""

import re
from collections.abc import Iterator
from pathlib import Path

from canary.onboarding.clues import Clues
from canary.onboarding.plans import boxes, lines, records
from canary.onboarding.plans.plan import Plan

__all__ = ["Plan", "candidates"]

_CANDIDATES_MAX = 3
_USUAL_NAME = re.compile(r"plan|prd|task|todo|backlog|stor(?:y|ies)|feature|queue|jobs", re.IGNORECASE)


def candidates(clues: Clues, prompts: list[str], new_files: dict[str, str], output: str) -> list[Plan]:
    """The likeliest first. The last three arguments are what a run has shown, if there was one."""
    asked = "\n".join(prompts)

    def signs(plan: Plan) -> tuple[bool, ...]:
        """From the strongest to the weakest."""
        name = Path(plan.path).name
        return (
            _is_quoted_in_turn(plan, prompts),
            plan.path in new_files,
            any(name in word for word in clues.command[1:]),
            name in clues.code or name in output,
            name in asked,
            bool(_USUAL_NAME.search(plan.path)),
        )

    plans = [plan for plan in _readings(clues, asked) if any(signs(plan))]
    return sorted(plans, key=signs, reverse=True)[:_CANDIDATES_MAX]


def _readings(clues: Clues, asked: str) -> Iterator[Plan]:
    texts = {name: text for name, text in clues.files.items() if not clues.is_code(name)}
    for name, text in texts.items():
        plan = records.read(name, text, asked, clues.code) or boxes.read(name, text) or lines.read(name, text, asked)
        if plan:
            yield plan
    yield from lines.folders(texts, asked)


def _is_quoted_in_turn(plan: Plan, prompts: list[str]) -> bool:
    """Some prompt has one of its tasks, and not all of them."""
    return any(0 < sum(entry in prompt for entry in plan.entries) < len(plan.entries) for prompt in prompts)
