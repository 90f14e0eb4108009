"""Writes TOML as a person would: a header for each table, and small tables inline, one a line.

tomli-w would fold a task's steps into one line, or spread each over a table of its own.
"""

import json
import re
from typing import Any

import msgspec

_LINE_CHARS = 110
_NEEDS_ESCAPES = re.compile(r'["\\]')  # Such a text, as a regex is, reads best between single quotes.
_HEADED = ("task", "earlier_task", "when")  # Lists of tables that hold lists of tables.


def toml(value: object) -> str:
    """A TOML value. JSON spells scalars as TOML does, but for DEL."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {toml(item)}" for key, item in value.items()) + " }" if value else "{}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml, value)) + "]"
    if isinstance(value, str) and _NEEDS_ESCAPES.search(value) and value.isprintable() and "'" not in value:
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def document(file: msgspec.Struct | dict[str, Any]) -> str:
    return "\n".join(_table(msgspec.to_builtins(file), ())) + "\n"


def _table(table: dict[str, Any], path: tuple[str, ...]) -> list[str]:
    lines, sections = [], []
    for key, value in table.items():
        name = ".".join((*path, key))
        if key in _HEADED and isinstance(value, list):
            for item in value:
                sections += ["", f"[[{name}]]", *_table(item, (*path, key))]
        elif isinstance(value, dict) and not path:
            sections += ["", f"[{name}]", *_table(value, (key,))]
        elif isinstance(value, list) and len(key) + len(toml(value)) > _LINE_CHARS:
            lines += [f"{_key(key)} = [", *(f"  {toml(item)}," for item in value), "]"]
        else:
            lines.append(f"{_key(key)} = {toml(value)}")
    return lines + sections


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml(key)
