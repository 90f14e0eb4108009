"""Reads JSON that a harness wrote, by the paths and fields that its profile gives."""

import functools
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from canary.history.snapshot import Snapshot
from canary.spec.profile import Fields

Record = dict[str, Any]


def parse(text: str) -> object:
    """None for what is not JSON."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        pass  # The slower reader takes more: NaN, and half a surrogate pair.
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def texts_of(snapshot: Snapshot | None) -> list[str]:
    return [fetched.text for fetched in snapshot.journals if fetched.text is not None] if snapshot else []


def line_counts_of(snapshot: Snapshot) -> Counter[str]:
    return Counter(line for text in texts_of(snapshot) for line in text.splitlines())


def records_of(texts: list[str]) -> list[Record]:
    return [record for text in texts for record in lines_of(text) if isinstance(record, dict)]


@functools.lru_cache(maxsize=2)  # Several checks read the same journal.
def lines_of(text: str) -> list[object]:
    return [parse(line) if line else None for line in text.split("\n")]


def at_path(value: object, path: str | None) -> Any:
    """The empty path is the value itself."""
    if path is None:
        return None
    if isinstance(value, dict) and (path in value or (path and "." not in path)):
        return value.get(path)
    for key in filter(None, path.split(".")):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def values_at(records: Sequence[object], path: str) -> list[Any]:
    """Of those that may have one. Most records lack even the path's first key."""
    first = path.partition(".")[0]
    return [at_path(r, path) for r in records if not first or (isinstance(r, dict) and (first in r or path in r))]


def picks(fields: Fields | None, record: Record) -> bool:
    if fields is None:
        return False
    for name, value in fields.items():  # noqa: SIM110 - three times as fast as all(), in the checks' hottest spot
        if (at_path(record, name) if "." in name else record.get(name)) != value:
            return False
    return True
