"""What the harness printed: as it came, as a screen shows it, and where a pattern of the profile fits that."""

import bisect
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from canary.history.moment import Moment
from canary.text import user_regex
from canary.text.plain import plain


class Printed(Struct, frozen=True):
    """Bytes from the harness's terminal, decoded."""

    at: Moment
    text: str


class Line(Struct, frozen=True):
    """A line as the screen shows it, with wraps joined. `at` is its last change."""

    at: Moment
    text: str
    finished: bool = True


class Flat:
    """Lines as one plain text, in which a token that a wrap has split is whole again."""

    def __init__(self, lines: list[Line]) -> None:
        texts = [plain(line.text) for line in lines]
        self._lines = lines
        self.text = "".join(texts)
        self._starts = list(itertools.accumulate(map(len, texts), initial=0))
        repaints = [row for row in range(1, len(lines)) if lines[row].at < lines[row - 1].at]
        self._runs = list(itertools.pairwise([0, *repaints, len(lines)]))  # Within each, the lines are in time order.

    def find(self, token: str, after: Moment) -> Line | None:
        """The first line changed after `after` that shows the token, or its start. Older lines are left out."""
        size, text = len(token), self.text
        carried: list[int] = []  # The offsets of the last characters before this run, where the token may start.
        for first, end in self._runs:
            first = bisect.bisect_right(self._lines, after, first, end, key=lambda line: line.at)
            start, stop = self._starts[first], self._starts[end]
            if start == stop:
                continue
            seam = "".join(text[offset] for offset in carried) + text[start : min(stop, start + size)]
            if 0 <= (index := seam.find(token)) < len(carried):
                return self._line_at(carried[index])
            if (offset := text.find(token, start, stop)) >= 0:
                return self._line_at(offset)
            carried = [*carried, *range(max(start, stop - size), stop)][-size:]
        return None

    def rows_with(self, token: str) -> Iterator[int]:
        """The index of each line in which the token starts."""
        offset = self.text.find(token)
        while offset >= 0:
            yield self._row_at(offset)
            offset = self.text.find(token, offset + 1)

    def _line_at(self, offset: int) -> Line:
        return self._lines[self._row_at(offset)]

    def _row_at(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset) - 1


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
