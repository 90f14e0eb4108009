"""A user's TOML file: read as editors save it, checked against a type, and able to name the line of a mistake."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from canary.errors import InputError, nearest
from canary.spec.version import VERSION, VERSIONS_READ
from canary.text.encoding import decode, has_utf8_name

T = TypeVar("T")
Keys = tuple[str | int, ...]

FILE_BYTES_MAX = 4 << 20

# tomllib takes time that grows with the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(?<![\w-])(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){100}""")


def read_text(path: Path, errors: str = "strict", bytes_max: int = FILE_BYTES_MAX, advice: str = "Split it.") -> str:
    """`advice` is for a file that is too big."""
    try:
        with path.open("rb") as file:
            data = file.read(bytes_max + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    if len(data) > bytes_max:
        raise InputError(f"{path}: the file is over the limit of {bytes_max >> 20} MiB. {advice}")
    try:
        text = decode(data, errors, any_unicode=True)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise InputError(f"{path}:{line}: the file is not UTF-8. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def leaves_workspace(path: str) -> bool:
    parts = re.split(r"[/\\]", path)
    return path.startswith(("/", "~")) or ".." in parts or "\0" in path or not set(parts) - {"", "."}


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = read_text(path)
        self._top_keys: tuple[str, ...] = ()
        if not has_utf8_name(path):
            raise InputError(f"{path.absolute()}: the name is not UTF-8. Rename it, or set PYTHONUTF8=1.")

    def load(self, kind: type[T]) -> T:
        """Keys and choices may be in any letter case; an unknown one is an error that names the nearest."""
        try:
            if _DEEP_KEY.search(self.text):
                raise RecursionError
            table = tomllib.loads(self.text)
        except (ValueError, RecursionError) as error:
            problem = str(error) if isinstance(error, ValueError) else "nested too deeply"
            line = re.search(r"at line (\d+)", problem)
            place = f"{self.path}:{line[1]}" if line else self.path
            # Escaped, so that a no-break space or a curly quote from a web page can be seen.
            quoted = " in " + ascii(self.text.split("\n")[int(line[1]) - 1][:80]) if line else ""
            raise InputError(f"{place}: not TOML: {problem}{quoted}. Correct the syntax.") from None
        version = next((value for key, value in table.items() if key.lower() == "version"), None)
        if type(version) is not int or version not in VERSIONS_READ:
            problem = "there is no version" if version is None else f"version {version!r} is not one that we read"
            advice = f"Start the file with `version = {VERSION}`, or upgrade harness-canary."
            raise self.error(("version",), f"{problem}. {advice}")
        self._top_keys = getattr(kind, "__struct_encode_fields__", ())
        try:
            return msgspec.convert(self._tidy(table, inspect.type_info(kind), ()), kind)
        except msgspec.ValidationError as error:
            problem, _, where = str(error).partition(" - at `")
            keys = tuple(int(key) if key.isdigit() else key for key in re.findall(r"\w+", where))
            problem = problem.replace("Object missing required field", "it lacks the key")
            problem = re.sub(r"`object( \| null)?`", "a table", problem)
            if problem == "Expected `array`, got a table" and keys:
                problem = f"there may be several, so each starts with [[{keys[-1]}]]"
            raise self.error(keys, f"{problem[0].lower()}{problem[1:]}. Correct it.") from None

    def error(self, keys: Keys, problem: str) -> InputError:
        where = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
        return InputError(f"{self.path}:{self._line(keys)}: {where + ': ' if where else ''}{problem}")

    def _line(self, keys: Keys) -> int:
        """tomllib keeps no positions, so follow the keys through the text, as far as they can be found."""
        at = 0
        for key, after in zip(keys, (*keys[1:], None), strict=False):
            if isinstance(key, int):
                continue
            name = re.escape(key)
            headers = list(re.finditer(rf"^[ \t]*\[\[ *(\w+\.)*{name} *\]\]", self.text[at:], re.I | re.M))
            spelled = re.search(rf"""(^|[\[{{,.])[ \t"']*(?P<key>{name})["' \t]*[=\].]""", self.text[at:], re.I | re.M)
            if isinstance(after, int) and after < len(headers):
                at += headers[after].end()
            elif spelled:
                at += spelled.start("key")
                if isinstance(after, int):  # An array of inline tables, as a rule one a line.
                    items = list(re.finditer(r"[\[,](\s|#.*\n)*\{", self.text[at:]))
                    at += items[after].end() - 1 if after < len(items) else 0
        return self.text.count("\n", 0, at) + 1

    def _tidy(self, value: Any, kind: inspect.Type, keys: Keys) -> Any:
        match kind, value:
            case inspect.UnionType(), _:
                for member in kind.types:
                    value = self._tidy(value, member, keys)
            case inspect.StructType(), dict():
                return self._tidy_table(value, {field.encode_name: field.type for field in kind.fields}, keys)
            case inspect.ListType(), list():
                return [self._tidy(item, kind.item_type, (*keys, index)) for index, item in enumerate(value)]
            case inspect.DictType(), dict():
                return {name: self._tidy(item, kind.value_type, (*keys, name)) for name, item in value.items()}
            case inspect.LiteralType(), str():
                if value.strip().lower() not in kind.values:
                    raise self.error(keys, f"{value!r} is not a choice. {nearest(value, map(str, kind.values))}")
                return value.strip().lower()
        return value

    def _tidy_table(self, table: dict[str, Any], fields: dict[str, inspect.Type], keys: Keys) -> dict[str, Any]:
        tidy = {}
        for spelled, value in table.items():
            name = spelled.strip().lower()
            if name not in fields:
                is_misplaced = keys and name in self._top_keys
                advice = "Move it to the top, above the first table." if is_misplaced else nearest(name, fields)
                raise self.error((*keys, spelled), f"unknown key {spelled!r}. {advice}")
            if name in tidy:
                raise self.error((*keys, spelled), "the key is given twice, in different letter case. Keep one.")
            tidy[name] = self._tidy(value, fields[name], (*keys, name))
        return tidy

    def check_regex(self, keys: Keys, pattern: str) -> re.Pattern[str]:
        try:
            return re.compile(pattern)
        except (re.error, RecursionError, OverflowError) as error:
            raise self.error(keys, f"not a regular expression: {error}. Correct it.") from None

    def check_path(self, keys: Keys, path: str) -> None:
        if leaves_workspace(path):
            raise self.error(keys, f"the path {path!r} leaves the workspace. Make it relative, without '..'.")

    def check_env(self, env: dict[str, str]) -> None:
        for name, value in env.items():
            if not re.fullmatch("[^=\0]+", name) or "\0" in value:
                raise self.error(("env",), f"{name!r} cannot be a variable. Remove the '=' or the NUL.")
