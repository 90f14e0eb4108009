"""The one error that `runplan` shows to a person, and the steps that it suggests."""

import difflib
from collections.abc import Iterable

import msgspec


class NextAction(msgspec.Struct, frozen=True):
    """One recovery step. `command` is ready to paste into a shell, where there is one."""

    description: str
    command: str | None = None


class RunplanError(Exception):
    """Something that the user can put right. It is shown without a traceback."""

    def __init__(self, message: str, *next_actions: NextAction | str) -> None:
        super().__init__(message)
        self.message = message
        self.next_actions = [NextAction(step) if isinstance(step, str) else step for step in next_actions]

    def as_json(self) -> bytes:
        return msgspec.json.encode({"error": self.message, "next_actions": self.next_actions})


def nearest(word: str, choices: Iterable[str]) -> str:
    """Advice for a word that is none of `choices`."""
    known = sorted(choices)
    if near := difflib.get_close_matches(word[:200], known, n=1):
        return f"Change it to {near[0]!r}."
    return f"Choose from: {', '.join(known[:30])}."
