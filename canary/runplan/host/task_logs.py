"""The logs that a task has. They are taken from its folder, since a log starts before any record speaks of it."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from canary.runplan.core.inputs.plan import is_id
from canary.runplan.core.records import phases
from canary.runplan.core.text import OUTPUT_TAIL_CHARS, Tail

# A character takes up to four bytes. With one character more than a tail holds, the tail knows that it was cut.
_TAIL_BYTES = 4 * (OUTPUT_TAIL_CHARS + 2)


class Log(NamedTuple):
    number: int
    written_ns: int  # Tells which is the later of two that have one number.
    phase: str
    path: Path


def logs_of(run_folder: Path, task_id: str) -> list[Log]:
    """Oldest first."""
    if not is_id(task_id):
        return []
    return sorted(
        Log(int(parts["number"]), path.stat().st_mtime_ns, parts["phase"], path)
        for path in (run_folder / "logs" / task_id).glob("*")
        if (parts := re.fullmatch(phases.log_pattern(), path.name)) and path.is_file()
    )


def tail_of(log: Log) -> Tail:
    with log.path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        return Tail(file.read(_TAIL_BYTES).decode(errors="ignore"))
