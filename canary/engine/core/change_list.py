"""Judges the summary that follows a `done`: does it only list changes? It knows nothing of the marker.

A list names trouble all the time, as in "Invalid rows raise an error". So an entry counts unless it speaks ill of the
work itself. Checks and a review still follow, while a `done` that is missed is paid for again.
"""

import re
from typing import NamedTuple

from canary.engine.core.remarks import (
    BAD_SIGN,
    CONDITION,
    COURTESY,
    DECORATION,
    GOOD_SIGNS,
    NO_TROUBLE,
    any_of,
    falls_short,
    is_a_closing,
    names_trouble,
)

_BULLET = re.compile(rf"(?:(?:[-*+•◦–|]|\d++[.)]|\[[xX]\]|[{GOOD_SIGNS}]++)\s++)++|\|")
_HEADING = re.compile(r"#.*|.*:[*_]*+|\*\*[^*]++\*\*")
_NAME = re.compile(r"`(?![A-Z]++`)[^`]++`|(?<![\w./-])(?=[\w./-]*?(?:\w\.[a-z]|[^\W_]_[^\W_]|/\B))[\w./-]++(?<!\.)")
_NAME_MASK = "§"  # Stands for a file or a piece of code, since `errors.py` is no error.

# Neither what was mended nor the case that the code handles says how the work stands.
_NOT_ABOUT_THE_WORK = re.compile(
    r"\b(?:(?:fix|resolv|correct|prevent|re-?enabl|migrat)(?:ed|e?s)(?! nothing| most| some)"
    r"|instead|(?<=. )(?:when|if|where|that))\b.*?(?=[,.;(]| and | but |\Z)"
    r"|\b(?:removed|deleted|replaced) the (?:old )?(?:todo|stub|placeholder)"
    r"|\bstill (?:pass|work)|\bno longer (?:crash|fail|hang)\w*",
    re.IGNORECASE,
)
_OF_THE_AGENT = re.compile(r"(?:I|we)\b", re.IGNORECASE)
_ADMITS = any_of(
    r"but however though although yet still unfortunately unable kidding couldn['’]t could.not gave.up ran.out "
    r"(?:I|we).(?:\w+n['’]t|cannot|\w+.not) needs?.to should.be for.now partial\w* (?:most|some).of incomplete "
    r"unfinished untested remain\w* pending$ todo stub\w* placeholder hard.?coded broke broken segfaults? "
    r"(?:not|n['’]t).(?:been.)?(?:done|implemented|tested|updated|applied|run|work) no.progress (?:fixed|saved).nothing"
)
_CHECKS_FAIL = re.compile(
    r"\b(?:tests?|suite|build|checks?|CI|lint\w*|compil\w+)\b(?: \w+){0,3}? \(?(?:\d+ )?"
    r"(?:fail(?:s|ed|ing)?|red|errors?)(?: now)?\W*\Z"
    r"|\b(?:\d+|the) fail(?:ed|ing)\b|\bno longer (?:pass|work|build)|\A(?:§ exits|it crashes|no changes)",
    re.IGNORECASE,
)
_LEFT_UNDONE = re.compile(
    r"(?:\A|\| )(?:skipped|failed to|did not|left|reverted|rolled|tried|attempted|started|postponed|deferred|blocked"
    r"|timed out|encountered|permission denied|implemented only|introduced a regression)\b",
    re.IGNORECASE,
)
_HEADS_TROUBLE = any_of(r"issues? problems? limitations? caveats? open planned to.do")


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
    words = " ".join(DECORATION.sub("", _NAME.sub(_NAME_MASK, text[bullet.end() if bullet else 0 :])).split())
    if COURTESY.match(words):
        return not all(map(is_a_closing, re.split(r"(?<=[.!]) ", words)))
    words = _NOT_ABOUT_THE_WORK.sub("", NO_TROUBLE.sub("fixed", words))
    if BAD_SIGN.search(words) or falls_short(words):
        return True
    if _ADMITS.search(words) or _CHECKS_FAIL.search(words) or _LEFT_UNDONE.search(words):
        return True
    if bullet and not _OF_THE_AGENT.match(words):
        return False
    if _HEADING.fullmatch(text):
        return names_trouble(words) or bool(_HEADS_TROUBLE.search(words))
    return names_trouble(words) or bool(CONDITION.search(words))
