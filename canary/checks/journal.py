"""`journal-superset`: every printed line has its record, already while the run is going."""

import json
import re
from collections.abc import Iterator

from canary.checks.common import at, describe, is_due, no_hold, on_screen
from canary.checks.records import Record, at_path, picks, records_of, texts_of
from canary.model.blocks import match_lines
from canary.model.finding import Finding
from canary.model.history import History, Hold, Line, Look
from canary.model.plain import plain
from canary.model.profile import Journal, LineMapping

_ADVICE = "Append each record to the journal, flushed, before its line is printed."


def journal_superset(history: History) -> Finding:
    journal = history.profile.journal
    if journal is None:
        return Finding.skipped("the profile has no [journal]")
    looks: list[tuple[Look, Hold | None]] = [(hold.look, hold) for hold in history.holds if hold.look]
    held = bool(looks)
    killed = history.crash and history.interrupted  # What it then left is for `crash-safe`.
    for look, hold in [*looks, *([(history.last_look, None)] if history.last_look and not killed else [])]:
        when = "during the hold" if hold else "at the end"
        texts = texts_of(look)
        files = [at(look.at, describe(fetched)) for fetched in look.journals[:5]]
        if not texts:
            return Finding.failed(f"there was no journal {when}", files, _ADVICE)
        lines = [line for line in look.lines if line.finished or (history.ending == "exited" and not hold)]
        bare = [line for line in uncovered(journal, lines, texts) if not hold or is_due(history, hold, line.at)]
        if bare and any(fetched.cut for fetched in look.journals):
            return Finding.unknown("the journal is too long to search", files)
        if bare:
            count = "a printed line" if len(bare) == 1 else f"{len(bare)} printed lines"
            return Finding.failed(f"{count} had no record {when}", [*map(on_screen, bare[:8]), *files], _ADVICE)
    if not held:
        return no_hold(history, "in this run, so the journal was seen only at the end, when it was whole")
    printed = sum(bool(line.text) for line in look.lines)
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


def _not_mapped(mappings: list[LineMapping], lines: list[Line], texts: list[str]) -> Iterator[Line]:
    """Each match consumes one record, in order. A recap's must be one that is consumed already."""
    records = records_of(texts)
    patterns = [(re.compile(mapping.pattern, re.MULTILINE), mapping) for mapping in mappings]
    consumed: list[Record] = []
    position = index = 0
    while index < len(lines):
        span = 0
        for pattern, mapping in patterns:
            if not (matched := match_lines(pattern, lines, index)):
                continue
            groups = {name: text for name, text in matched[0].groupdict().items() if text is not None}
            if mapping.recap:
                span = matched[1] * any(_fits(record, mapping, groups) for record in consumed)
            else:
                later = (number for number in range(position, len(records)) if _fits(records[number], mapping, groups))
                if (number := next(later, None)) is not None:
                    consumed.append(records[number])
                    position, span = number + 1, matched[1]
            if span:
                break
        if not span:
            yield lines[index]
        index += span or 1


def _fits(record: Record, mapping: LineMapping, groups: dict[str, str]) -> bool:
    """A group's name cannot hold a dot, so `a__b` stands for the field `b` of `a`."""
    values = ((text, record.get(name, at_path(record, name.replace("__", ".")))) for name, text in groups.items())
    return picks(mapping.record, record) and all(_same(text, value) for text, value in values)


def _same(printed: str, value: object) -> bool:
    if value is None:
        return False
    recorded = plain(value if isinstance(value, str) else json.dumps(value))
    return recorded in (plain(printed), plain(printed).removeprefix("…"))
