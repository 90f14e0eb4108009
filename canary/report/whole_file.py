"""Writes a file whole or not at all. A pipe, a device or an open descriptor such as /dev/stdout is just written to."""

import contextlib
import errno
import fcntl
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

_LINKS_MAX = 40  # As many as Linux follows.
# The file may be writable all the same: its folder is not ours, or it is mounted by itself, as in a container.
_CANNOT_REPLACE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)


def write(path: Path, data: bytes) -> None:
    if (descriptor := _descriptor_named_by(path)) is not None:
        sys.stdout.flush()
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(data)
    elif path.exists() and not path.is_file():
        path.write_bytes(data)
    else:
        _write_regular(Path(os.path.realpath(path)), data)


def clear(path: Path) -> None:
    """Removes an old file, and raises if a new one could not be written. A pipe's reader is not disturbed."""
    if (descriptor := _descriptor_named_by(path)) is not None:
        os.fstat(descriptor)
    elif path.is_file() or path.is_dir() or not path.exists():
        write(path, b"")
        with contextlib.suppress(OSError):  # One that cannot be removed stays empty.
            path.resolve().unlink()


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Against any other canary. The lock is on the folder, since a file in it is replaced and would lose its own."""
    fd = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # Some network file systems lock no folder.
            fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)


def _descriptor_named_by(path: Path) -> int | None:
    """Even if it leads to a regular file, that file is the shell's, and holds our other output too."""
    for _ in range(_LINKS_MAX):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def _write_regular(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        _replace(path, data)
    except OSError as error:
        if error.errno not in _CANNOT_REPLACE or not path.exists():
            raise
        _overwrite(path, data)


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".canary-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())  # Some file systems say only now that they are full.
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _overwrite(path: Path, data: bytes) -> None:
    before = path.read_bytes()
    try:
        path.write_bytes(data)
    except OSError:
        path.write_bytes(before)
        raise
