"""Locks by which runs share a repository. The system frees one when its run dies, so none is ever stale."""

import contextlib
import fcntl
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from canary.engine.host.git import AFTER_INTERRUPT_S, GitError

_POLL_S = 0.01


class RepositoryLock:
    def __init__(self, path: Path) -> None:
        self._path = path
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

    @contextlib.contextmanager
    def held(self, interrupted: threading.Event) -> Iterator[None]:
        waited_s = 0.0
        while not self.try_to_take():
            if interrupted.is_set() and waited_s >= AFTER_INTERRUPT_S:
                raise GitError("another run was using the repository")
            time.sleep(_POLL_S)
            waited_s += _POLL_S
        try:
            yield
        finally:
            self.release()
