"""A bundle's stored files, and how they are read back."""

from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from canary.model.case import Case
from canary.model.errors import InputError
from canary.model.finding import Result
from canary.model.history import History

T = TypeVar("T")

CASE_FILE, HISTORY_FILE = "case.json", "history.json"
FILE_BYTES_MAX = 1 << 30


class Record(msgspec.Struct, frozen=True):
    """What ran, on what, and what the checks said."""

    version: Literal[1]
    versions: dict[str, str]
    case: Case
    result: Result


def load_record(folder: Path) -> Record:
    return _load(folder, CASE_FILE, Record)


def load_history(folder: Path) -> History:
    return _load(folder, HISTORY_FILE, History)


def _load(folder: Path, name: str, kind: type[T]) -> T:
    path = folder / name
    try:
        if path.stat().st_size > FILE_BYTES_MAX:
            raise InputError(
                f"{path}: the file is over the limit of {FILE_BYTES_MAX >> 30} GiB. Run its scenario instead."
            )
        return msgspec.json.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"), type=kind)
    except OSError as error:
        raise InputError(
            f"{folder}: not a bundle: {name}: {error.strerror}. Name the folder that a red case kept."
        ) from None
    except (ValueError, RecursionError) as error:
        advice = "Upgrade harness-canary." if ".version`" in str(error) else "Copy the bundle again."
        raise InputError(f"{path}: cannot read it: {error}. {advice}") from None
