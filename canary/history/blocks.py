"""Finds failure blocks on a screen, by the profile's pattern."""

from typing import NamedTuple

from canary.history.moment import Moment
from canary.history.screen import Line
from canary.text import user_regex


class Block(NamedTuple):
    at: Moment
    lines: list[Line]
    fields: dict[str, str | None]


def find_blocks(pattern: str, lines: list[Line]) -> list[Block]:
    text = "\n".join(line.text for line in lines)
    blocks, index, counted = [], 0, 0
    for match in user_regex.compiled(pattern, multiline=True).find_all(text):
        index, counted = index + text.count("\n", counted, match.start()), match.start()
        if spanned := lines[index : index + match[0].rstrip("\n").count("\n") + 1]:
            blocks.append(Block(spanned[0].at, spanned, match.groupdict()))
    return blocks
