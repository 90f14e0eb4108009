"""Why OpenAI's API refuses a schema for Codex's reply. Codex passes it on as it is, and asks for the strict mode."""

from collections.abc import Iterator
from typing import Any

from canary.agents.persona import Frame

Place = tuple[str, ...]

_TABLES_OF_SCHEMAS = ("properties", "$defs", "definitions")


def mistake_in(schema: Frame | None) -> str | None:
    """In the API's words."""
    for place, part in _parts(schema) if schema else ():
        if why := _why_not_strict(part):
            return f"Invalid schema for response_format 'codex_output_schema': In context={place}, {why}"
    return None


def _parts(schema: Frame) -> Iterator[tuple[Place, Frame]]:
    waiting: list[tuple[Place, Any]] = [((), schema)]
    while waiting:
        place, part = waiting.pop()
        if isinstance(part, dict):
            yield place, part
            waiting += reversed([((*place, *keys), inner) for keys, inner in _inside(part)])


def _inside(part: Frame) -> Iterator[tuple[Place, Any]]:
    for key in _TABLES_OF_SCHEMAS:
        if isinstance(part.get(key), dict):
            yield from (((key, name), inner) for name, inner in part[key].items())
    if isinstance(part.get("anyOf"), list):
        yield from ((("anyOf", str(index)), inner) for index, inner in enumerate(part["anyOf"]))
    yield ("items",), part.get("items")


def _why_not_strict(part: Frame) -> str | None:
    kind, properties, required = part.get("type"), part.get("properties"), part.get("required")
    if "object" not in (kind if isinstance(kind, list) else [kind]):
        return None
    if part.get("additionalProperties") is not False:
        return "'additionalProperties' is required to be supplied and to be false."
    for name in properties if isinstance(properties, dict) else ():
        if not isinstance(required, list) or name not in required:
            rule = "'required' is required to be supplied and to be an array including every key in properties."
            return f"{rule} Missing {name!r}."
    return None
