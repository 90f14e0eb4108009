"""Judges the summary that follows a `done`: does it only list changes? It knows nothing of the marker.

A list names trouble all the time, as in "Invalid rows raise an error". So an entry counts unless it speaks ill of the
work itself. Verify commands and a review still follow, while a `done` that is missed is paid for again.
"""

import re
from typing import NamedTuple

from canary.runplan.core.agents import remarks

_BULLET = re.compile(rf"(?:(?:[-*+•◦–|]|\d++[.)]|\[[xX]\]|[{remarks.GOOD_SIGNS}]++)\s++)++|\|")
_HEADING = re.compile(r"#.*|.*:[*_]*+|\*\*[^*]++\*\*")
_NAME = re.compile(r"`(?![A-Z]++`)[^`]++`|(?<![\w./-])(?=[\w./-]*?(?:\w\.[a-z]|[^\W_]_[^\W_]|/\B))[\w./-]++(?<!\.)")
_NAME_MASK = "§"  # Stands for a file or a piece of code, since `errors.py` is no error.

# Neither what was mended nor the case that the code handles says how the work stands.
_NOT_ABOUT_THE_WORK = re.compile(
    r"\b(?:(?:fix|resolv|correct|prevent|re-?enabl|migrat)(?:ed|e?s)(?! nothing| most| some)"
    r"|instead|(?<=. )(?:when|if|where|that))\b.*?(?=[,.;(]| and | but |\Z)",
    re.IGNORECASE,
)
_OF_THE_AGENT = re.compile(r"(?:I|we)\b", re.IGNORECASE)
# Each is a statement. A noun or an adjective, such as "stub" or "broken", may as well name what was added or removed.
_ADMITS = remarks.any_of(
    r"unfortunately unable kidding couldn['’]t could.not gave.up ran.out yet for.now partially (?:most|some).of "
    r"(?:I|we).(?:\w+n['’]t|cannot|\w+.not) (?:but|however|though|although).(?:\w+.){0,3}?(?:not|\w+n['’]t) "
    r"you.need.to should.be still.(?:fail\w*|missing|needs?|to.do) "
    r"(?:is|are|remains?).(?:still.|only.|just.)?(?:broken|incomplete|unfinished|unimplemented|failing|a.stub) "
    r"untested pending$ broke segfaults? no.progress (?:fixed|saved).nothing "
    r"(?:not|n['’]t).(?:been.)?(?:done|finished|implemented|tested|updated|applied|run|work|pass)"
)
_TESTS_FAIL = re.compile(
    r"\b(?:tests?|suite|build|checks?|CI|lint\w*|compil\w+)\b(?: \w+){0,3}? \(?(?:\d+ )?"
    r"(?:fail(?:s|ed|ing)?|red|errors?)(?: now)?\W*\Z"
    r"|\b(?:\d+|the) fail(?:ed|ing)\b|\bno longer (?:pass|work|build)|\A(?:§ exits|it crashes|no changes)",
    re.IGNORECASE,
)
_LEFT_UNDONE = re.compile(
    r"(?:\A|\| )(?:(?:skipped|postponed|deferred) (?:the|\|)|did not|left .*? for|reverted my"
    r"|failed to|tried|attempted|blocked (?:on|by)|timed out|encountered|permission denied|implemented only"
    r"|introduced a regression|todo)",
    re.IGNORECASE,
)
_HEADS_TROUBLE = remarks.any_of(r"issues? problems? limitations? caveats? open planned to.do")


class Line(NamedTuple):
    """A line that is not blank. `fence` is the number of the code block that it is in."""

    text: str
    fence: int | None

    @property
    def is_quoted(self) -> bool:
        return self.fence is not None or self.text.startswith(">")


def has_entries(lines: list[Line]) -> bool:
    return any(_BULLET.match(line.text) or _NAME.search(line.text) for line in lines)


def is_a_change_list(lines: list[Line]) -> bool:
    return not any(_takes_done_back(line.text) for line in lines)


def _takes_done_back(text: str) -> bool:
    bullet = _BULLET.match(text)
    words = " ".join(remarks.DECORATION.sub("", _NAME.sub(_NAME_MASK, text[bullet.end() if bullet else 0 :])).split())
    if remarks.COURTESY.match(words):
        return not all(map(remarks.is_a_closing, re.split(r"(?<=[.!]) ", words)))
    words = _NOT_ABOUT_THE_WORK.sub("", remarks.NO_TROUBLE.sub("fixed", words))
    if remarks.BAD_SIGN.search(words) or remarks.falls_short(words):
        return True
    if _ADMITS.search(words) or _TESTS_FAIL.search(words) or _LEFT_UNDONE.search(words):
        return True
    if bullet and not _OF_THE_AGENT.match(words):
        return False
    if _HEADING.fullmatch(text):
        return remarks.names_trouble(words) or bool(_HEADS_TROUBLE.search(words))
    return remarks.names_trouble(words) or bool(remarks.CONDITION.search(words))
