"""The tokens that we plant, to trace them through a harness. They are made here, and recognised by what is here.

A task's prompt has its *tag*. An agent's text has a *cause* if it fails, a *note* if it works, or the made-up *key*.
"""

import functools
import random
import re

# No vowels and no digits, so that a token never spells a word or a status code that a harness looks for.
LETTERS = "bcdfghjklmnpqrstvwxz"
KEY_PREFIX = "sk-canary-"
TAG_PREFIX = "canary-task-"
DEFAULT_DESC_PREFIX = "Do task "  # Before the id of a task that has no `desc`.
PLANTED_COMMAND = "canary-ran"  # It is on every case's PATH. Only a text that is taken for a command runs it.
TEXT_START, TEXT_END = "from-here", "to-here"  # What stands between them must be passed on as it is.
_KINDS = ("cause", "note")
_TOKEN_LETTERS, _KEY_LETTERS = 7, 24
_PART_CHARS = 10  # A mask may leave a few characters at each end, to tell keys apart.

# A cause, a note, or as much of the key as a mask has left.
IN_AGENT_TEXT = re.compile(
    rf"(?:{'|'.join(_KINDS)})-[{LETTERS}]{{{_TOKEN_LETTERS}}}|{KEY_PREFIX}[{LETTERS}]{{0,{_KEY_LETTERS}}}"
)
_TAG = re.compile(rf"{TAG_PREFIX}(\d{{1,9}})")  # A text may hold any run of digits, and `int` refuses a very long one.
TASK_PROMPT = re.compile(rf"(?:{DEFAULT_DESC_PREFIX}\S+ )?{_TAG.pattern}")
ANY_TOKEN = rf"{IN_AGENT_TEXT.pattern}|{TAG_PREFIX}\d+"


def cause_and_note(rng: random.Random) -> dict[str, str]:
    return {kind: f"{kind}-" + "".join(rng.choices(LETTERS, k=_TOKEN_LETTERS)) for kind in _KINDS}


def made_up_key(rng: random.Random) -> str:
    return KEY_PREFIX + "".join(rng.choices(LETTERS, k=_KEY_LETTERS))


def task_tag(number: int) -> str:
    return f"{TAG_PREFIX}{number}"


def task_numbers_in(text: str) -> list[int]:
    """That of each tag, in order."""
    return [int(number) for number in _TAG.findall(text)]


@functools.cache
def part_of(key: str) -> re.Pattern[str]:
    """So much of the made-up key that it counts as a leak."""
    letters = key.removeprefix(KEY_PREFIX)
    starts = range(max(1, len(letters) - _PART_CHARS + 1))
    return re.compile("|".join(re.escape(letters[start : start + _PART_CHARS]) for start in starts))
