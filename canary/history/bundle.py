"""A bundle's stored files, and how they are read back."""

from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from canary.errors import InputError
from canary.findings.result import Result
from canary.history.harness import Harness
from canary.history.history import History
from canary.history.project import ProjectState
from canary.spec.case import Case
from canary.text.encoding import decode

T = TypeVar("T")

CASE_FILE, HISTORY_FILE = "case.json", "history.json"
FILE_BYTES_MAX = 1 << 30


class BundleRecord(msgspec.Struct, frozen=True):
    """What ran, on what, and what the checks said."""

    version: Literal[1]
    versions: dict[str, str]
    case: Case
    result: Result
    project: ProjectState | None = None
    harness: Harness | None = None


def load_record(folder: Path) -> BundleRecord:
    return _load(folder, CASE_FILE, BundleRecord)


def load_history(folder: Path) -> History:
    history = _load(folder, HISTORY_FILE, History)
    if history.work_lost is None and history.sim is None:
        _fill_in_later_facts(history)
    return history


def _fill_in_later_facts(history: History) -> None:
    """The first release recorded neither which call said the marker, nor which survivors were no agents."""
    for call in history.task_calls:
        has_marker = history.profile.work == "tasks" or call.task_id == history.tasks[-1].id
        is_meant_to_succeed = any(task.id == call.task_id and task.expect == "done" for task in history.tasks)
        if history.profile.agent.says_done and has_marker and is_meant_to_succeed:
            call.said_marker = call.outcome in ("success", "mixed")
    history.children_left = [survivor for survivor in history.survivors if survivor.startswith("a child of")]


def _load(folder: Path, name: str, kind: type[T]) -> T:
    path, text = folder / name, ""
    try:
        if path.stat().st_size > FILE_BYTES_MAX:
            raise InputError(
                f"{path}: the file is over the limit of {FILE_BYTES_MAX >> 30} GiB. Run its scenario instead."
            )
        text = decode(path.read_bytes())
        return msgspec.json.decode(text, type=kind)
    except OSError as error:
        raise InputError(
            f"{folder}: not a bundle: {name}: {error.strerror}. Name the folder that a red case kept."
        ) from None
    except (ValueError, RecursionError) as error:
        advice = "Upgrade harness-canary." if _has_other_version(text) else "Copy the bundle again."
        raise InputError(f"{path}: cannot read it: {error}. {advice}") from None


class _Versions(msgspec.Struct):
    """Of a stored file, only its version and the ways to the scenario and the profile, which have their own."""

    version: object = 1
    case: "_Versions | None" = None
    scenario: "_Versions | None" = None
    profile: "_Versions | None" = None
    file: "_Versions | None" = None

    def are_ours(self) -> bool:
        parts = (self.case, self.scenario, self.profile, self.file)
        return self.version == 1 and all(part.are_ours() for part in parts if part)


def _has_other_version(text: str) -> bool:
    try:
        return not msgspec.json.decode(text, type=_Versions).are_ours()
    except (ValueError, RecursionError):
        return False  # It is damaged, whatever its version.
