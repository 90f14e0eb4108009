"""Whether a harness asks its user something. It judges nothing."""

import re

from canary.history import Line

_PROMPT = r"[\[(]y(?:es)?/no?\b[^\])]*[\])]|press (?:enter|any key|return)"
_NOBODY_TO_ASK = r"EOFError|when reading a line|not a (?:tty|terminal)|/dev/tty|raw mode|interactive (?:terminal|mode)"
_HAS_ASKED = re.compile(f"{_PROMPT}|{_NOBODY_TO_ASK}", re.IGNORECASE)
# Of a line at which the harness stays. Elsewhere a question mark may end advice, such as `Did you mean --all?`.
ASKS_THE_USER = re.compile(rf"{_PROMPT}|\?\s*$", re.IGNORECASE)


def unanswered_question(lines: list[Line], is_waiting: bool) -> Line | None:
    """Among its last lines: the one at which it waits, or that shows that it asked and found nothing to read."""
    if not lines:
        return None
    last = lines[-1]
    if is_waiting and (not last.finished or ASKS_THE_USER.search(last.text)):
        return last
    if not last.finished and last.text.rstrip().endswith(("?", ":")):
        return last
    return next((line for line in reversed(lines) if _HAS_ASKED.search(line.text)), None)


OFFERS_A_KEY = re.compile(
    r"\b(?:ctrl[-+ ]?[cd]|any key|enter|esc|q)\W{1,3}to (?:exit|quit|close|continue)\b", re.IGNORECASE
)
