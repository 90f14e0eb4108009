"""A bundle's stored files, and how they are read back."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from canary.errors import InputError
from canary.findings.result import Result
from canary.history.history import History
from canary.history.migration import Table, history_from_version_1, record_with_codes
from canary.history.project import Harness, ProjectState
from canary.spec import Case
from canary.spec.version import VERSIONS_READ
from canary.text.encoding import decode

T = TypeVar("T")

CASE_FILE, HISTORY_FILE = "case.json", "history.json"
FILE_BYTES_MAX = 1 << 30

Migrations = dict[int, Callable[[Table], Table]]  # For each version that we read.
_OF_RECORD: Migrations = {1: record_with_codes, 2: lambda table: table}
_OF_HISTORY: Migrations = {1: history_from_version_1, 2: lambda table: table}


class BundleRecord(msgspec.Struct, frozen=True):
    """What ran, on what, and what the checks said."""

    version: Literal[1, 2]
    versions: dict[str, str]
    case: Case
    result: Result
    project: ProjectState | None = None
    harness: Harness | None = None


def load_record(folder: Path) -> BundleRecord:
    return _load(folder / CASE_FILE, BundleRecord, _OF_RECORD)


def load_history(folder: Path) -> History:
    return _load(folder / HISTORY_FILE, History, _OF_HISTORY)


def _load(path: Path, kind: type[T], migrations: Migrations) -> T:
    try:
        table = msgspec.json.decode(_read(path), type=Table)
        if table["version"] not in migrations or _has_part_of_other_version(table):
            raise InputError(f"{path}: it is of a version that we do not read. Upgrade harness-canary.")
        return msgspec.convert(migrations[table["version"]](table), kind, str_keys=True)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot read it: {error}. Copy the bundle again.") from None
    except (KeyError, TypeError, AttributeError):  # A migration works on what nothing has checked yet.
        raise InputError(f"{path}: a part of it is missing or of the wrong type. Copy the bundle again.") from None


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > FILE_BYTES_MAX:
            limit = f"{FILE_BYTES_MAX >> 30} GiB"
            raise InputError(f"{path}: the file is over the limit of {limit}. Run its scenario instead.")
        return decode(path.read_bytes())
    except OSError as error:
        problem = f"not a bundle: {path.name}: {error.strerror}"
        raise InputError(f"{path.parent}: {problem}. Name the folder that a red case kept.") from None


def _has_part_of_other_version(table: Table) -> bool:
    """The scenario and the profile in it have versions of their own."""
    parts = [table[key] for key in ("case", "scenario", "profile", "file") if key in table]
    return any(part.get("version", 1) not in VERSIONS_READ or _has_part_of_other_version(part) for part in parts)
