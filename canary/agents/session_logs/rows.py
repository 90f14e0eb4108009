"""The lines of a JSON Lines file, each of which can say where it is when it is wrong."""

from typing import Any, NamedTuple, TypeVar

import msgspec

from canary.agents.recording import json_value
from canary.errors import InputError

T = TypeVar("T")


class Typed(msgspec.Struct):
    type: str


class Row(NamedTuple):
    place: str  # The file and the line.
    fields: dict[str, Any]

    def read(self, shape: type[T]) -> T:
        try:
            return msgspec.convert(self.fields, shape)
        except (msgspec.ValidationError, UnicodeError) as error:
            problem = f"this line has a shape that record does not know: {error}"
            raise InputError(f"{self.place}: {problem}. Remove the line, or upgrade harness-canary.") from None


class JsonLines(NamedTuple):
    rows: list[Row]
    other_places: list[str]  # Of the lines that are no JSON object, but for a torn last one.
    is_torn: bool  # The last line is no JSON object, as when the writer was killed.

    def require_whole(self) -> None:
        if self.other_places:
            problem = "this line of the log is not a JSON object, and only the last line may be torn"
            raise InputError(f"{self.other_places[0]}: {problem}. Remove the line.")


def json_lines(name: str, text: str) -> JsonLines:
    rows, other_places, is_torn = [], [], False
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        value = json_value(line.lstrip("\ufeff"))  # Files that were joined may each bring a byte-order mark.
        is_torn = not isinstance(value, dict)
        if is_torn:
            other_places.append(f"{name}:{number}")
        else:
            rows.append(Row(f"{name}:{number}", value))
    return JsonLines(rows, other_places[:-1] if is_torn else other_places, is_torn)
