"""A line of source that fits what is sought, and how to pick the one that fits best."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from canary.findings.source.files import SourceFile

_REACH_CHARS = 200  # On each side of what was found. A minified file has one line.


class Hit(NamedTuple):
    file: SourceFile
    offset: int  # In its code.
    score: int = 0

    @property
    def line(self) -> int:
        return self.file.code.count("\n", 0, self.offset) + 1

    @property
    def around(self) -> str:
        return around(self.file.code, self.offset)


def around(code: str, offset: int) -> str:
    """The line at that offset, or a part of a very long one."""
    before = code[max(0, offset - _REACH_CHARS) : offset].rpartition("\n")[2]
    return before + code[offset : offset + _REACH_CHARS].partition("\n")[0]


def hits_of(pattern: re.Pattern[str], files: Iterable[SourceFile]) -> Iterator[Hit]:
    for file in files:
        if pattern.search(file.text):  # Most files have none, and need not be stripped of their comments.
            yield from (Hit(file, match.start()) for match in pattern.finditer(file.code))


def the_best(hits: Iterable[Hit]) -> Hit | None:
    """Of equals, source goes before what is built from it, and a file that was run before a copy. Else, none."""
    hits = list(hits)
    best = max(map(_merit, hits), default=None)
    lines = {(hit.file.path, hit.line): hit for hit in reversed(hits) if _merit(hit) == best}
    return lines.popitem()[1] if len(lines) == 1 else None


def _merit(hit: Hit) -> tuple[int, bool, bool]:
    return hit.score, not hit.file.is_built, hit.file.was_run
