"""What counts as a part of the made-up key."""

import functools
import re

PREFIX = "sk-canary-"
# No vowels and no digits, so that a token never spells a word or a status code that a harness looks for.
LETTERS = "bcdfghjklmnpqrstvwxz"
_PART_CHARS = 10  # A mask may leave a few characters at each end, to tell keys apart.


@functools.cache
def part_of(secret: str) -> re.Pattern[str]:
    letters = secret.removeprefix(PREFIX)
    starts = range(max(1, len(letters) - _PART_CHARS + 1))
    return re.compile("|".join(re.escape(letters[start : start + _PART_CHARS]) for start in starts))
