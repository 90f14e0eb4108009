"""Tells the calls that do the work from those that do not, such as a planner's, a reviewer's or a closing summary."""

import os
import re

from canary.history import Call
from canary.onboarding.draft import Draft, escaped
from canary.onboarding.trials import Trial
from canary.spec.scenario import Role
from canary.text.plain import are_alike
from canary.text.tokens import DEFAULT_DESC_PREFIX, TAG_PREFIX, TASK_PROMPT

_ASKS_FOR_NO_WORK = re.compile(r"\b(?:review|summar|plan\b|commit message|verif|judge|critique|evaluat|grade)", re.I)
_NAMES = {
    "commit-message": r"commit.message",
    "reviewer": r"review|critique|verif",
    "judge": r"judge|evaluat|grade",
    "summary": r"summar",
    "planner": r"\bplan|design",
}
_NAMING_CHARS = 120
_OPENING_CHARS = 40
_OPENING_CHARS_MIN = 6  # A shorter one would fit other prompts by chance.

Group = list[tuple[Call, str]]  # Calls that ask for the same, each with its whole prompt.


class SideCallFinder:
    def __init__(self, entries: list[str]) -> None:
        """`entries` are the texts of the user's tasks. Prompts that differ only in those ask for the same."""
        self._entries = sorted(entries, key=len, reverse=True)

    def work_calls(self, trial: Trial) -> list[Call]:
        work, _ = self._split(trial)
        return sorted((call for call, _ in work), key=lambda call: call.number)

    def added_to(self, draft: Draft, trial: Trial) -> Draft:
        work, others = self._split(trial)
        roles = list(draft.keys.role)
        for group in others:
            is_known = all(call.role for call, _ in group) and any(_fits(one.prompt or "", group[0]) for one in roles)
            if not is_known and (pattern := _pattern_for(group, work)):
                roles.append(Role(_name_for(group[0][1], roles), prompt=pattern))
        return draft.with_keys(role=roles)

    def _split(self, trial: Trial) -> tuple[Group, list[Group]]:
        groups = self._groups(trial)
        known = [group for group in groups if any(self._ask_the_same(group[0][1], p) for p in trial.draft.work_prompts)]
        work = known or sorted(groups, key=_how_unlike_work)[:1]
        return [member for group in work for member in group], [group for group in groups if group not in work]

    def _groups(self, trial: Trial) -> list[Group]:
        groups: list[Group] = []
        for call in trial.calls:
            prompt = trial.outcome.prompts[call.number]
            group = next((group for group in groups if self._ask_the_same(group[-1][1], prompt)), None)
            if group is None:
                groups.append([(call, prompt)])
            else:
                group.append((call, prompt))
        return groups

    def _ask_the_same(self, prompt: str, other: str) -> bool:
        """A prompt may grow, as it takes in the notes of earlier calls. Then it still opens in the same way."""
        prompt, other = self._without_tasks(prompt), self._without_tasks(other)
        if prompt[:_OPENING_CHARS] == other[:_OPENING_CHARS]:
            return True
        return are_alike(prompt, other) and _asks_for_no_work(prompt) == _asks_for_no_work(other)

    def _without_tasks(self, prompt: str) -> str:
        for entry in self._entries:
            prompt = prompt.replace(entry, "")
        return re.sub(r"\d+", "", TASK_PROMPT.sub("", prompt)).strip()


def _how_unlike_work(group: Group) -> tuple[bool, bool, int]:
    """The work is asked for again and again, in no reviewer's words, and before whatever else is."""
    call, prompt = group[0]
    return len(group) == 1, _asks_for_no_work(prompt), call.number


def _asks_for_no_work(prompt: str) -> bool:
    return bool(_ASKS_FOR_NO_WORK.search(prompt.strip()[:_OPENING_CHARS]))


def _pattern_for(group: Group, work: Group) -> str | None:
    """A regex that fits each call of the group, and none of the work's."""
    prompts = [prompt.strip() for _, prompt in group]
    opening = _steady_part(os.path.commonprefix(prompts))  # noqa: RUF071 - these are no paths.
    candidates = [rf"^\s*{escaped(opening)}"] if len(opening) >= _OPENING_CHARS_MIN else []
    lines = (_steady_part(line.strip()) for line in prompts[0].split("\n"))
    candidates += [escaped(line) for line in lines if len(line) >= _OPENING_CHARS_MIN]
    for pattern in candidates:
        if all(_fits(pattern, member) for member in group) and not any(_fits(pattern, member) for member in work):
            return pattern
    return None


def _name_for(prompt: str, others: list[Role]) -> str:
    """By what its first words ask for."""
    opening = prompt.strip()[:_NAMING_CHARS]
    name = next((name for name, words in _NAMES.items() if re.search(words, opening, re.IGNORECASE)), "helper")
    taken = sum(other.name.rstrip("-0123456789") == name for other in others)
    return f"{name}-{taken + 1}" if taken else name


def _steady_part(text: str) -> str:
    """Its first words, up to what may be another in the next run: a task, a number, a path or a quotation."""
    steady = re.split(rf"{DEFAULT_DESC_PREFIX}|{TAG_PREFIX}|[\d\n/:\"`]", text, maxsplit=1)[0]
    if len(steady) > _OPENING_CHARS:
        steady = steady[:_OPENING_CHARS].rpartition(" ")[0]
    return steady.strip()


def _fits(pattern: str, member: tuple[Call, str]) -> bool:
    return bool(re.search(pattern, member[1]))
