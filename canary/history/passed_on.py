"""Whether a word of a harness's command has reached an agent."""

import itertools

from canary.history.call import Call


def value_in(word: str) -> str | None:
    """A bare flag has none."""
    return (word.partition("=")[2] or None) if word.startswith("-") else word


def is_a_phrase(word: str) -> bool:
    return len((value_in(word) or "").split()) > 1


def reaches(word: str, call: Call) -> bool:
    """A single word may be in any prompt by chance, so it counts only as the value of a flag or a setting."""
    value = value_in(word)
    if value and is_a_phrase(word):
        return any(value in text for text in (call.prompt, *call.argv))
    after_a_flag = (later for flag, later in itertools.pairwise(call.argv) if flag.startswith("-"))
    after_a_name = (setting.partition("=")[2].strip("'\"") for setting in call.argv)
    return value is not None and value in (*after_a_flag, *after_a_name)
