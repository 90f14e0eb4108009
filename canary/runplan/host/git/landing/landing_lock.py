"""The lock by which runs take turns to land. The system frees it when its run dies, so it is never stale."""

import fcntl
from pathlib import Path
from typing import BinaryIO


class LandingLock:
    def __init__(self, shared_git_folder: Path) -> None:
        self._path = shared_git_folder / "runplan-landing"
        self._file: BinaryIO | None = None

    def try_to_take(self) -> bool:
        self._file = self._file or self._path.open("ab")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        if self._file:
            fcntl.flock(self._file, fcntl.LOCK_UN)  # A child that is just being started shares the file.
            self._file.close()
            self._file = None
