"""What all replies share: an error that says what to call next, and a bound on size that says when it cut."""

from collections.abc import Iterable
from typing import Any

import msgspec

REPLY_BYTES_MAX = 40_000
TEXT_CHARS_MAX = 4000
_PAGE_BYTES_MAX = 30_000

Table = dict[str, Any]


class Next(msgspec.Struct, frozen=True):
    description: str
    tool: str
    arguments: Table = {}


class ProbeError(Exception):
    def __init__(self, message: str, first: Next, *more: Next, status: int = 400) -> None:
        super().__init__(message)
        self.status = status  # Over HTTP.
        self.body: Table = {"error": cut(message), "next_actions": [first, *more]}


def cut(text: str, chars: int = TEXT_CHARS_MAX) -> str:
    return text if len(text) <= chars else f"{text[:chars]}… [cut: {len(text) - chars} more characters]"


def page(rows: Iterable[Table], limit: int) -> tuple[list[Table], bool]:
    """As many rows as the limit and the room allow, and whether there are more."""
    taken: list[Table] = []
    room = _PAGE_BYTES_MAX
    for row in rows:
        room -= len(msgspec.json.encode(row))
        if len(taken) == limit or (taken and room < 0):
            return taken, True
        taken.append(row)
    return taken, False


def bounded(reply: Table) -> Table:
    """The last resort, for a reply that is not paged: its largest part is halved until it fits."""
    fitted: Table = msgspec.to_builtins(reply)
    shortened: set[str] = set()
    while len(msgspec.json.encode(fitted)) > REPLY_BYTES_MAX:
        holder, key = fitted, _largest(fitted)
        shortened.add(key)
        while isinstance(holder[key], dict) or (isinstance(holder[key], list) and len(holder[key]) == 1):
            holder = holder[key]
            key = _largest(holder) if isinstance(holder, dict) else 0  # type: ignore[assignment]
        holder[key] = holder[key][: len(holder[key]) // 2]
    if shortened:
        fitted["cut"] = f"To fit the reply, part of this was left out: {', '.join(sorted(shortened))}"
    return fitted


def _largest(table: Table) -> str:
    return max(table, key=lambda key: len(msgspec.json.encode(table[key])))
