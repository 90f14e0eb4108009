"""Which printed lines a journal has no record of. It judges nothing."""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from canary.history import Line
from canary.history.records import Record, at_path, picks, records_of
from canary.reading.wording import STAMP
from canary.reading.wrapped import is_in_some_log
from canary.spec.profile import JournalKeys, LineMapping
from canary.text import user_regex
from canary.text.plain import plain

_SPAN_LINES_MAX = 60  # That one mapping may match.
_LOOSE_SEARCHES_MAX = 20  # That may fail. They are slow, and by then the verdict is plain.
# The brackets of a stamp, a level and a sign, at the ends of a line's text. A log may have others.
_DECORATION = re.compile(r"^(?:[\W_]|\b(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR)\b)+|[\W_]+$")


def uncovered(journal: JournalKeys, lines: list[Line], texts: list[str]) -> list[Line]:
    ignored = [user_regex.compiled(pattern, multiline=False) for pattern in journal.ignore]
    bare = _not_mapped(journal.lines, lines, texts) if journal.lines else _not_contained(lines, texts)
    return [line for line in bare if plain(line.text) and not any(pattern.search(line.text) for pattern in ignored)]


def _not_contained(lines: list[Line], texts: list[str]) -> Iterator[Line]:
    kept = "\n".join(map(plain, texts))
    position = 0
    missed: set[str] = set()
    for line in lines:
        if line.text in missed:
            yield line
            continue
        # Lines are kept in order as a rule, so the search goes on from the last hit.
        text = plain(line.text)
        if (found := kept.find(text, position)) >= 0 or (found := kept.find(text)) >= 0:
            position = found
        elif len(missed) >= _LOOSE_SEARCHES_MAX or not _is_kept_in_another_form(line.text, texts):
            missed.add(line.text)
            yield line


def _is_kept_in_another_form(line: str, texts: list[str]) -> bool:
    """With another stamp or none, or wrapped. What stands between two stamps must be there as it is."""
    pieces = [bare for piece in STAMP.split(line) if (bare := _DECORATION.sub("", piece))]
    return any(all(is_in_some_log(piece, [text]) for piece in pieces) for text in texts)


class _Match(NamedTuple):
    mapping: int
    lines: int
    groups: tuple[tuple[str, str], ...]


class _Matcher:
    """Which mappings match at a line. Every snapshot has the lines of the one before, so it remembers."""

    def __init__(self, sources: tuple[str, ...]) -> None:
        patterns = list(enumerate(user_regex.compiled(source, multiline=True) for source in sources))
        self._spanning = [(number, pattern) for number, pattern in patterns if _may_span_lines(pattern)]
        self._single = [(number, pattern) for number, pattern in patterns if not _may_span_lines(pattern)]
        self._in_one_line = functools.lru_cache(4096)(self._in_one_line_uncached)

    def at(self, texts: list[str], index: int) -> list[_Match]:
        matches = self._in_one_line(texts[index])
        window = "\n".join(texts[index : index + _SPAN_LINES_MAX]) if self._spanning else ""
        for number, pattern in self._spanning:
            anchored = pattern.source.startswith("^") and "|^" not in pattern.source
            found = pattern.match(window) if anchored else pattern.search(window)
            if found and found.start() <= len(texts[index]):
                matches = sorted([*matches, _match(number, found)])
        return matches

    def _in_one_line_uncached(self, text: str) -> list[_Match]:
        return [_match(number, found) for number, pattern in self._single if (found := pattern.search(text))]


_matcher = functools.lru_cache(4)(_Matcher)


def _match(mapping: int, found: "user_regex.Match") -> _Match:
    groups = tuple((name, text) for name, text in found.groupdict().items() if text is not None)
    return _Match(mapping, found[0].rstrip("\n").count("\n") + 1, groups)


def _may_span_lines(pattern: user_regex.UserRegex) -> bool:
    return "\n" in pattern.source or "\\n" in pattern.source or pattern.dot_spans_lines


def _not_mapped(mappings: list[LineMapping], lines: list[Line], texts: list[str]) -> Iterator[Line]:
    shown = [line.text for line in lines]
    matcher = _matcher(tuple(mapping.pattern for mapping in mappings))
    records = _Records(records_of(texts), mappings)
    index = 0
    while index < len(lines):
        matches = matcher.at(shown, index)
        if match := records.consume(matches) or records.recap(matches):
            index += match.lines
        else:
            yield lines[index]
            index += 1


class _Records:
    """Each printed line consumes one record, in order. A recap's must be one that is consumed already."""

    def __init__(self, records: list[Record], mappings: list[LineMapping]) -> None:
        self._records = records
        self._mappings = mappings
        self._next = 0
        self._consumed: list[Record] = []
        self._last_recapped = 0

    def consume(self, matches: list[_Match]) -> _Match | None:
        """Of several that fit, the one with the earliest record wins: a later record would skip those before it."""
        winner, earliest = None, len(self._records)
        for match in matches:
            if self._mappings[match.mapping].recap:
                continue
            number = self._first_fit(self._records, range(self._next, earliest), match)
            if number is not None:
                winner, earliest = match, number
        if winner:
            self._consumed.append(self._records[earliest])
            self._next = earliest + 1
        return winner

    def recap(self, matches: list[_Match]) -> _Match | None:
        for match in matches:
            if not self._mappings[match.mapping].recap:
                continue
            # A recap is in order as a rule, so the search starts where the last one ended.
            among = itertools.chain(range(self._last_recapped, len(self._consumed)), range(self._last_recapped))
            number = self._first_fit(self._consumed, among, match)
            if number is not None:
                self._last_recapped = number
                return match
        return None

    def _first_fit(self, records: list[Record], among: Iterable[int], match: _Match) -> int | None:
        wanted = self._mappings[match.mapping].record
        for number in among:
            if picks(wanted, records[number]) and _has_groups(records[number], match):
                return number
        return None


def _has_groups(record: Record, match: _Match) -> bool:
    for name, text in match.groups:
        # A group's name cannot hold a dot, so `a__b` stands for the field `b` of `a`.
        value = record[name] if name in record else at_path(record, name.replace("__", "."))
        if value != text and not _same(text, value):
            return False
    return True


def _same(printed: str, value: object) -> bool:
    if value is None:
        return False
    recorded = plain(value if isinstance(value, str) else json.dumps(value))
    return recorded in (plain(printed), plain(printed).removeprefix("…"))
