"""What the plan and the settings share: bytes as editors save them, and tables checked against a type."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar, get_args

import msgspec
from msgspec import inspect

from canary.runplan.core.errors import RunplanError, nearest
from canary.runplan.core.text import decode_text

T = TypeVar("T")

FILE_BYTES_MAX = 16 << 20
_LEVELS_MAX = 900  # Below Python's recursion limit, so that what was read can be written from a deeper call.


def decode(data: bytes, name: str) -> str:
    """The text of a user's file, with `\\n` line ends and no byte-order mark."""
    if len(data) > FILE_BYTES_MAX:
        raise RunplanError(f"{name}: the file is over the limit of {FILE_BYTES_MAX >> 20} MiB", "Split it.")
    try:
        return re.sub(r"\r\n?", "\n", decode_text(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RunplanError(f"{name}:{line}: the file is not UTF-8", "Save it as UTF-8.") from None


def refuse_newer(table: object, place: str, newest: int) -> None:
    """Before anything else, since a newer file may hold keys that we do not know."""
    if not isinstance(table, dict):
        return
    for key, version in table.items():
        if key.strip().lower() == "version" and type(version) is int and version > newest:
            raise RunplanError(f"{place}: version {version} is newer than we read", "Upgrade harness-canary.")


def convert(table: object, kind: type[T], place: str) -> T:
    """`table` as a `kind`. Keys and choices may be in any letter case; an unknown one is an error."""
    if versions := getattr(kind, "__annotations__", {}).get("version"):
        refuse_newer(table, place, max(get_args(versions)))
    try:
        converted = msgspec.convert(_tidy(table, inspect.type_info(kind), place, ""), kind)
        msgspec.json.encode(converted)  # It will be stored, and a field of any type has not been looked into.
        return converted
    except UnicodeEncodeError:
        raise RunplanError(f"{place}: a value holds half a surrogate pair", "Remove that character.") from None
    except msgspec.ValidationError as error:
        problem = str(error).replace("$.", "")
        raise RunplanError(f"{place}: {problem[0].lower()}{problem[1:]}", "Correct that value.") from None


def _tidy(value: Any, kind: inspect.Type, place: str, key: str) -> Any:
    """The value with its keys and choices in lower case. One of the wrong type is left for msgspec to refuse."""
    match kind, value:
        case inspect.UnionType(types=members), _:
            for member in members:
                value = _tidy(value, member, place, key)
        case inspect.StructType() as struct, dict():
            return _tidy_table(value, struct, place, key)
        case inspect.ListType(item_type=item_type), list():
            return [_tidy(item, item_type, place, key) for item in value]
        case inspect.DictType(value_type=item_type), dict():
            return {name: _tidy(item, item_type, place, f"{key}.{name}") for name, item in value.items()}
        case inspect.LiteralType(values=choices), str():
            return _tidy_choice(value, [str(choice) for choice in choices], place, key)
        case inspect.StrType(), str() if re.search("[\0\ud800-\udfff]", value):
            raise RunplanError(f"{place}: {key} holds a NUL or half a surrogate pair", "Remove that character.")
        case inspect.AnyType(), _ if _is_too_deep(value):
            raise RunplanError(f"{place}: {key} is nested too deeply", f"Keep it within {_LEVELS_MAX} levels.")
    return value


def _tidy_table(given: dict[str, Any], kind: inspect.StructType, place: str, key: str) -> dict[str, Any]:
    fields = {field.encode_name: field.type for field in kind.fields}
    table = {}
    for spelled, item in given.items():
        name = spelled.strip().lower()
        path = f"{key}.{name}".lstrip(".")
        if name not in fields:
            raise RunplanError(f"{place}: unknown key {path!r}", nearest(name, fields))
        if name in table:
            raise RunplanError(f"{place}: the key {path!r} is given twice", "Keep one.")
        table[name] = _tidy(item, fields[name], place, path)
    return table


def _tidy_choice(given: str, choices: list[str], place: str, key: str) -> str:
    choice = given.strip().lower()
    if choice not in choices:
        raise RunplanError(f"{place}: {key} {given!r} is not supported", nearest(given, choices))
    return choice


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(_LEVELS_MAX + 1):
        if not (holders := [item for item in level if isinstance(item, dict | list)]):
            return False
        level = [item for holder in holders for item in _items_of(holder)]
    return True


def _items_of(holder: dict[str, object] | list[object]) -> Iterable[object]:
    return holder.values() if isinstance(holder, dict) else holder
