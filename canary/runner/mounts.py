"""A case's own view of the file system, by Linux's mount namespaces. Nothing here changes a file on disk.

It guards against accidents, and not against a harness that means harm: one that runs as root can undo it.
"""

import contextlib
import ctypes
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

CLONE_NEWNS = 0x20000

_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000
_MS_KEPT = 0x2 | 0x4 | 0x8  # nosuid, nodev and noexec, which statvfs gives in the same bits.
_SYS_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000  # The same on every processor; since Linux 5.12.
_SHARED_TEMP = (Path("/tmp"), Path("/dev/shm"))
_LIBC = ctypes.CDLL(None)


def _mount(source: Path | str | None, target: Path | str, kind: str | None, flags: int, data: str = "") -> bool:
    source_name, kind_name = source and os.fsencode(source), kind and kind.encode()
    flag_bits = ctypes.c_ulong(flags)
    return bool(_LIBC.mount(source_name, os.fsencode(target), kind_name, flag_bits, os.fsencode(data) or None) == 0)


def enter_own() -> bool:
    """Private, or the rest of the machine would see our mounts too."""
    return (
        sys.platform == "linux" and _LIBC.unshare(CLONE_NEWNS) == 0 and _mount(None, "/", None, _MS_REC | _MS_PRIVATE)
    )


def mount_own_proc() -> bool:
    return _mount("proc", "/proc", "proc", _MS_KEPT)


@contextlib.contextmanager
def own_for_a_while(is_allowed: bool) -> Iterator[bool]:
    """Gives whether the process now has mounts of its own. Afterwards it has its old ones again."""
    if not is_allowed:
        yield False
        return
    folder = os.getcwd()
    if not enter_own():  # The namespace to go back to must be one that we own.
        yield False
        return
    with open("/proc/self/ns/mnt", "rb") as before:
        try:
            yield enter_own()
        finally:
            _LIBC.setns(before.fileno(), CLONE_NEWNS)
            os.chdir(folder)


def make_read_only(folder: Path) -> None:
    if _mount(folder, folder, None, _MS_BIND | _MS_REC):
        _mount(None, folder, None, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | os.statvfs(folder).f_flag & _MS_KEPT)


def cover(file: str, by: Path) -> bool:
    return _mount(by, file, None, _MS_BIND)


def leave_writable_only(own_folders: list[Path]) -> bool:
    """Also /tmp and /dev/shm, but what is written there is the case's own, and goes with it."""
    if not _set_read_only(Path("/"), True):
        return False
    _set_read_only(Path("/proc"), False)  # A harness's own sandbox writes its ids there.
    points = {Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True)}
    hidden = sorted(point for point in points if set(point.parents).intersection(_SHARED_TEMP))
    with contextlib.ExitStack() as stack:
        # By these, what an overlay is about to hide can still be reached.
        handles = {path: _handle(path, stack) for path in (*hidden, *own_folders) if os.path.exists(path)}
        if _mount("tmpfs", own_folders[0], "tmpfs", 0):
            layers = _handle(own_folders[0], stack)
            for folder in _SHARED_TEMP:
                _overlay(folder, layers / folder.name)
        for path, handle in handles.items():
            _mount(handle, path, None, _MS_BIND)
    return all(_set_read_only(folder, False) for folder in own_folders)


def _handle(path: Path, stack: contextlib.ExitStack) -> Path:
    if sys.platform != "linux":
        raise OSError("only Linux has mount namespaces")
    fd = os.open(path, os.O_PATH)
    stack.callback(os.close, fd)
    return Path(f"/proc/self/fd/{fd}")


def _overlay(folder: Path, layers: Path) -> None:
    """Many a script writes to /tmp whatever TMPDIR says, and what is there already must still be seen."""
    for name in ("upper", "work"):
        (layers / name).mkdir(parents=True)
    (layers / "upper").chmod(0o1777)
    _mount("overlay", folder, "overlay", 0, f"lowerdir={folder},upperdir={layers}/upper,workdir={layers}/work")


def _set_read_only(top: Path, is_read_only: bool) -> bool:
    """For every mount at or below `top`."""
    change = struct.pack("4Q", *((_MS_RDONLY, 0) if is_read_only else (0, _MS_RDONLY)), 0, 0)
    number, size = ctypes.c_long(_SYS_MOUNT_SETATTR), ctypes.c_size_t(len(change))
    return bool(_LIBC.syscall(number, ctypes.c_long(_AT_FDCWD), os.fsencode(top), _AT_RECURSIVE, change, size) == 0)
