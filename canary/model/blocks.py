"""Finds failure blocks on a screen, by the profile's pattern."""

import re
from typing import NamedTuple

from canary.model.history import Line, Moment

SPAN_LINES_MAX = 60


class Block(NamedTuple):
    at: Moment
    lines: list[Line]
    fields: dict[str, str | None]


def match_lines(pattern: re.Pattern[str], lines: list[Line], start: int) -> tuple[re.Match[str], int] | None:
    """A match that begins in `lines[start]`, and the number of lines that it spans."""
    may_span = "\n" in pattern.pattern or "\\n" in pattern.pattern or pattern.flags & re.DOTALL
    window = "\n".join(line.text for line in lines[start : start + (SPAN_LINES_MAX if may_span else 1)])
    match = pattern.search(window)
    if match is None or match.start() > len(lines[start].text):
        return None
    return match, match[0].rstrip("\n").count("\n") + 1


def find_blocks(pattern: str, lines: list[Line]) -> list[Block]:
    text = "\n".join(line.text for line in lines)
    blocks, index, counted = [], 0, 0
    for match in re.finditer(pattern, text, re.MULTILINE):
        index, counted = index + text.count("\n", counted, match.start()), match.start()
        if spanned := lines[index : index + match[0].rstrip("\n").count("\n") + 1]:
            blocks.append(Block(spanned[0].at, spanned, match.groupdict()))
    return blocks
