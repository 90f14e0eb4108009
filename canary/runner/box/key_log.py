"""Where a harness may have put the made-up key, as the watch saw it: on a command line, or in /tmp and the like.

The case's own process cannot see a command that is over in a moment, nor tell its files in /tmp from those of others.
So the supervisor lists both in the case's folder.
"""

import os
from pathlib import Path, PurePath

from canary.runner.box import places
from canary.runner.box.system_calls import Attempt
from canary.text.tokens import part_of

_PROGRAMS, _TEMP_FILES = "programs-given-the-key", "files-outside"


class KeyLog:
    def __init__(self, scratch: Path, key: str) -> None:
        self._scratch = scratch
        self._part = part_of(key)

    def note(self, attempt: Attempt) -> None:
        """One that is let through."""
        if self._part.search(" ".join(attempt.command)):
            self._add(_PROGRAMS, PurePath(attempt.command[0]).name)
        for path in (Path(target.path) for target in attempt.targets if target.does.startswith("create")):
            if not path.is_relative_to(self._scratch) and any(map(path.is_relative_to, places.temp_folders())):
                self._add(_TEMP_FILES, str(path))

    def _add(self, name: str, entry: str) -> None:
        with (self._scratch / name).open("ab") as file:
            file.write(os.fsencode(entry) + b"\0")


def programs_in(scratch: Path) -> set[str]:
    return _entries(scratch / _PROGRAMS)


def temp_files_in(scratch: Path) -> set[Path]:
    return set(map(Path, _entries(scratch / _TEMP_FILES)))


def _entries(file: Path) -> set[str]:
    return set(os.fsdecode(file.read_bytes()).split("\0")[:-1]) if file.exists() else set()
