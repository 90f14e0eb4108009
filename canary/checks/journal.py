"""`journal-superset`: every printed line has its record, already while the run is going."""

import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from canary.checks.common import at, describe, is_due, no_hold, on_screen
from canary.checks.records import Record, at_path, picks, records_of, texts_of
from canary.model.finding import Finding
from canary.model.history import History, Hold, Line, Snapshot
from canary.model.plain import plain
from canary.model.profile import Journal, LineMapping

_SPAN_LINES_MAX = 60
_ADVICE = "Append each record to the journal, flushed, before its line is printed."


def journal_superset(history: History) -> Finding:
    journal = history.profile.journal
    if journal is None:
        return Finding.skipped("the profile has no [journal]")
    snapshots: list[tuple[Snapshot, Hold | None]] = [(hold.snapshot, hold) for hold in history.holds if hold.snapshot]
    held = bool(snapshots)
    killed = history.crash and history.interrupted  # What it then left is for `crash-safe`.
    for snapshot, hold in [
        *snapshots,
        *([(history.last_snapshot, None)] if history.last_snapshot and not killed else []),
    ]:
        when = "during the hold" if hold else "at the end"
        texts = texts_of(snapshot)
        files = [at(snapshot.at, describe(fetched)) for fetched in snapshot.journals[:5]]
        if not texts:
            return Finding.failed(f"there was no journal {when}", files, _ADVICE)
        lines = [line for line in snapshot.lines if line.finished or (history.ending == "exited" and not hold)]
        bare = [line for line in uncovered(journal, lines, texts) if not hold or is_due(history, hold, line.at)]
        if bare and any(fetched.cut for fetched in snapshot.journals):
            return Finding.unknown("the journal is too long to search", files)
        if bare:
            count = "a printed line" if len(bare) == 1 else f"{len(bare)} printed lines"
            return Finding.failed(f"{count} had no record {when}", [*map(on_screen, bare[:8]), *files], _ADVICE)
    if not held:
        return no_hold(history, "in this run, so the journal was seen only at the end, when it was whole")
    printed = sum(bool(line.text) for line in snapshot.lines)
    kept = sum(bool(line.strip()) for text in texts for line in text.split("\n"))
    return Finding.passed(f"all {printed} printed lines are covered by the journal's {kept} records", files)


def uncovered(journal: Journal, lines: list[Line], texts: list[str]) -> list[Line]:
    ignored = [re.compile(pattern) for pattern in journal.ignore]
    bare = _not_mapped(journal.lines, lines, texts) if journal.lines else _not_contained(lines, texts)
    return [line for line in bare if plain(line.text) and not any(pattern.search(line.text) for pattern in ignored)]


def _not_contained(lines: list[Line], texts: list[str]) -> Iterator[Line]:
    kept = "\n".join(plain(line) for text in texts for line in text.split("\n"))
    position = 0
    missed: set[str] = set()
    for line in lines:  # Lines are kept in order as a rule, so the search goes on from the last hit.
        text = plain(line.text)
        if text not in missed and ((found := kept.find(text, position)) >= 0 or (found := kept.find(text)) >= 0):
            position = found
        else:
            missed.add(text)
            yield line


class _Match(NamedTuple):
    mapping: int
    lines: int
    groups: tuple[tuple[str, str], ...]


class _Matcher:
    """Which mappings match at a line. Every look at a screen has the lines of the look before, so it remembers."""

    def __init__(self, sources: tuple[str, ...]) -> None:
        patterns = list(enumerate(re.compile(source, re.MULTILINE) for source in sources))
        spans = [bool("\n" in p.pattern or "\\n" in p.pattern or p.flags & re.DOTALL) for _, p in patterns]
        self._spanning = [entry for entry in patterns if spans[entry[0]]]
        self._single = [entry for entry in patterns if not spans[entry[0]]]
        self._in_one_line = functools.lru_cache(4096)(self._in_one_line_uncached)

    def at(self, texts: list[str], index: int) -> list[_Match]:
        matches = self._in_one_line(texts[index])
        window = "\n".join(texts[index : index + _SPAN_LINES_MAX]) if self._spanning else ""
        for number, pattern in self._spanning:
            anchored = pattern.pattern.startswith("^") and "|^" not in pattern.pattern
            if (found := (pattern.match if anchored else pattern.search)(window)) and found.start() <= len(
                texts[index]
            ):
                matches = sorted([*matches, _match(number, found)])
        return matches

    def _in_one_line_uncached(self, text: str) -> list[_Match]:
        return [_match(number, found) for number, pattern in self._single if (found := pattern.search(text))]


_matcher = functools.lru_cache(4)(_Matcher)


def _match(mapping: int, found: re.Match[str]) -> _Match:
    groups = tuple((name, text) for name, text in found.groupdict().items() if text is not None)
    return _Match(mapping, found[0].rstrip("\n").count("\n") + 1, groups)


def _not_mapped(mappings: list[LineMapping], lines: list[Line], texts: list[str]) -> Iterator[Line]:
    """Each match consumes one record, in order. A recap's must be one that is consumed already."""
    records, shown = records_of(texts), [line.text for line in lines]
    matcher = _matcher(tuple(mapping.pattern for mapping in mappings))
    consumed: list[Record] = []
    position = index = recapped = 0
    while index < len(lines):
        span, earliest = 0, len(records)
        for match in matcher.at(shown, index):  # Of several that match, a later record would skip those before it.
            mapping = mappings[match.mapping]
            if not mapping.recap:
                if (number := _first_fit(records, range(position, earliest), mapping, match)) is not None:
                    span, earliest = match.lines, number
            elif not span:
                among = itertools.chain(range(recapped, len(consumed)), range(recapped))  # In order, as a rule.
                if (number := _first_fit(consumed, among, mapping, match)) is not None:
                    span, recapped = match.lines, number
                    break
        if earliest < len(records):
            consumed.append(records[earliest])
            position = earliest + 1
        if not span:
            yield lines[index]
        index += span or 1


def _first_fit(records: list[Record], among: Iterable[int], mapping: LineMapping, match: _Match) -> int | None:
    for number in among:
        if picks(mapping.record, record := records[number]):
            for name, text in match.groups:
                # A group's name cannot hold a dot, so `a__b` stands for the field `b` of `a`.
                value = record[name] if name in record else at_path(record, name.replace("__", "."))
                if value != text and not _same(text, value):
                    break
            else:
                return number
    return None


def _same(printed: str, value: object) -> bool:
    if value is None:
        return False
    recorded = plain(value if isinstance(value, str) else json.dumps(value))
    return recorded in (plain(printed), plain(printed).removeprefix("…"))
