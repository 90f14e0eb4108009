"""Reads JSON that an engine wrote, by the paths and fields that its profile gives."""

import json
from typing import Any

from canary.model.history import Look
from canary.model.profile import Fields

Record = dict[str, Any]


def parse(text: str) -> object:
    """None for what is not JSON."""
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None


def texts_of(look: Look | None) -> list[str]:
    return [fetched.text for fetched in look.journals if fetched.text is not None] if look else []


def records_of(texts: list[str]) -> list[Record]:
    return [record for text in texts for line in text.split("\n") if isinstance(record := parse(line), dict)]


def at_path(value: object, path: str | None) -> Any:
    """The empty path is the value itself."""
    if path is None:
        return None
    if isinstance(value, dict) and path in value:
        return value[path]
    for key in filter(None, path.split(".")):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def picks(fields: Fields | None, record: Record) -> bool:
    return fields is not None and all(at_path(record, name) == value for name, value in fields.items())
