"""A case's own view of the file system, by Linux's mount namespaces. Nothing here changes a file on disk."""

import contextlib
import ctypes
import os
import struct
import sys
from collections.abc import Iterable
from pathlib import Path

import psutil

CLONE_NEWNS = 0x20000
# Root's overlays need no option. In a user namespace they need the second, and a tmpfs of Linux 6.6 or later.
OVERLAY_OPTIONS = ("", ",userxattr")

_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000
_MS_KEPT = 0x2 | 0x4 | 0x8  # nosuid, nodev and noexec, which statvfs gives in the same bits.
_SYS_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000  # The same on every processor; since Linux 5.12.
_LIBC = ctypes.CDLL(None, use_errno=True)


def _mount(source: Path | str | None, target: Path | str, kind: str | None, flags: int, data: str = "") -> bool:
    source_name, kind_name = source and os.fsencode(source), kind and kind.encode()
    flag_bits = ctypes.c_ulong(flags)
    return bool(_LIBC.mount(source_name, os.fsencode(target), kind_name, flag_bits, os.fsencode(data) or None) == 0)


def _require(has_worked: bool) -> None:
    if not has_worked:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def enter_own() -> bool:
    """Private, or the rest of the machine would see our mounts too."""
    return (
        sys.platform == "linux" and _LIBC.unshare(CLONE_NEWNS) == 0 and _mount(None, "/", None, _MS_REC | _MS_PRIVATE)
    )


def mount_own_proc() -> bool:
    return _mount("proc", "/proc", "proc", _MS_KEPT)


def make_read_only(folder: Path) -> None:
    if _mount(folder, folder, None, _MS_BIND | _MS_REC):
        _mount(None, folder, None, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | os.statvfs(folder).f_flag & _MS_KEPT)


def cover(file: str, by: Path) -> bool:
    return _mount(by, file, None, _MS_BIND)


def make_all_read_only() -> None:
    _set_read_only(Path("/"), True, _AT_RECURSIVE)
    _set_read_only(Path("/proc"), False)  # A harness's own sandbox writes its ids there.


def make_writable(folder: Path) -> None:
    """But not what is mounted below it."""
    _require(_mount(folder, folder, None, _MS_BIND | _MS_REC))
    _set_read_only(folder, False)


def points_below(folders: Iterable[Path]) -> list[Path]:
    """Where something else is mounted inside one of the folders."""
    tops, points = set(folders), {Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True)}
    return sorted(point for point in points if tops.intersection(point.parents) and os.path.exists(point))


def overlay(folders: list[Path], options: str, kept: list[Path]) -> list[Path]:
    """What the folders hold is still seen, and what is written there goes with the case. Gives those that allow it.

    `kept` are not hidden by an overlay. The first of them is a folder of the case's.
    """
    with contextlib.ExitStack() as stack:
        # By these, what an overlay is about to hide can still be reached.
        handles = {path: _handle(path, stack) for path in (*folders, *kept)}
        _require(_mount("tmpfs", kept[0], "tmpfs", 0))
        layers = _handle(kept[0], stack)
        overlaid = [one for n, one in enumerate(folders) if _overlay(one, handles[one], layers / str(n), options)]
        for path in sorted(kept):
            _require(_mount(handles[path], path, None, _MS_BIND))
    return overlaid


def try_overlay(folder: Path, options: str) -> None:
    """Some mount without a word, and then cannot put a new folder in the place of an old one."""
    _require(_mount("tmpfs", folder, "tmpfs", 0))
    (old := folder / "lower" / "old").mkdir(parents=True)
    _require(_overlay(old.parent, old.parent, folder / "layers", options))
    old.rmdir()
    old.mkdir()


def _handle(path: Path, stack: contextlib.ExitStack) -> Path:
    if sys.platform != "linux":
        raise OSError("only Linux has mount namespaces")
    fd = os.open(path, os.O_PATH)
    stack.callback(os.close, fd)
    return Path(f"/proc/self/fd/{fd}")


def _overlay(folder: Path, lower: Path, layers: Path, options: str) -> bool:
    for name in ("upper", "work"):
        (layers / name).mkdir(parents=True)
    (layers / "upper").chmod(lower.stat().st_mode)
    data = f"lowerdir={lower},upperdir={layers}/upper,workdir={layers}/work{options}"
    return _mount("overlay", folder, "overlay", 0, data)


def _set_read_only(point: Path, is_read_only: bool, flags: int = 0) -> None:
    change = struct.pack("4Q", *((_MS_RDONLY, 0) if is_read_only else (0, _MS_RDONLY)), 0, 0)
    number, size = ctypes.c_long(_SYS_MOUNT_SETATTR), ctypes.c_size_t(len(change))
    _require(_LIBC.syscall(number, ctypes.c_long(_AT_FDCWD), os.fsencode(point), flags, change, size) == 0)
