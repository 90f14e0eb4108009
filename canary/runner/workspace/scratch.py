"""Temporary folders that can hold a socket, and that do not outlive their owner."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "canary-"
_SOCKET_PATH_BYTES_MAX = 100  # macOS allows 103, and Linux 107.
_NAMES_BYTES = 24  # The folder's own name and the socket's, with their slashes.


def make_scratch() -> Path:
    """A socket's path has a short limit, which a long TMPDIR would break."""
    parent = os.path.realpath(tempfile.gettempdir())
    fits = len(os.fsencode(parent)) + _NAMES_BYTES <= _SOCKET_PATH_BYTES_MAX and os.pathsep not in parent
    return Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent if fits else os.path.realpath("/tmp")))


def is_in_a_scratch(path: Path) -> bool:
    """Of this process or of any other."""
    parents = {Path(tempfile.gettempdir()).resolve(), Path("/tmp").resolve()}
    return any(folder.name.startswith(_PREFIX) and folder.parent in parents for folder in (path, *path.parents))


def remove_scratch(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # The harness left a folder that we may not write.
        subprocess.run(["chmod", "-R", "u+rwx", folder], check=False, capture_output=True)
        shutil.rmtree(folder, ignore_errors=True)


class GuardedScratch:
    """For an owner that nobody tidies up after. A shell removes the folder when its stdin closes, even by SIGKILL."""

    def __init__(self) -> None:
        self.path = make_scratch()
        argv = ["/bin/sh", "-c", 'read -r _; rm -rf -- "$0"', str(self.path)]
        self._guard = subprocess.Popen(
            argv,
            env={"PATH": os.defpath},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.guard_pid = self._guard.pid

    def leave(self) -> None:
        self._guard.kill()
        self._guard.communicate()

    def remove(self) -> None:
        if self._guard.returncode is None:
            self._guard.communicate(b"\n")  # A line, since a fork of the owner's may hold the pipe open.
        remove_scratch(self.path)


@contextlib.contextmanager
def guarded_scratch() -> Iterator[Path]:
    scratch = GuardedScratch()
    try:
        yield scratch.path
    finally:
        scratch.remove()
