"""Tells when a limit of the machine was in a case's way: a full disk, or no room for another process.

It goes by what the system says, and not by the harness's words, which may be none.
"""

import contextlib
import errno
import os
import resource
import sys
import threading
from pathlib import Path

_FULL_BYTES = 64 << 10  # A write that fails may leave a few blocks unused.
_FULL_FILES = 4
_SPARE_PROCESSES = 16  # So many may come and go between two looks, as the threads of Node.js do.
_NO_PROCESS = "Raise that limit, or run fewer cases at a time with -n."
_NO_ROOM = "Make room, or set TMPDIR to a folder on another disk."
_CGROUPS = Path("/sys/fs/cgroup")


def limit_behind(error: BaseException) -> str | None:
    """For an error of our own."""
    number = error.errno if isinstance(error, OSError) else None
    if number in (errno.ENOSPC, errno.EDQUOT):
        return f"a disk is full: {error}. {_NO_ROOM}"
    if number in (errno.EAGAIN, errno.ENOMEM, errno.ENFILE, errno.EMFILE) or "can't start new thread" in str(error):
        return f"a process could not be started, for a limit of the machine: {error}. {_NO_PROCESS}"
    return None


def full_disk(folder: Path) -> str | None:
    disk = os.statvfs(folder)
    free_blocks = disk.f_bfree if os.geteuid() == 0 else disk.f_bavail
    has_no_bytes = disk.f_blocks > 0 and free_blocks * disk.f_frsize < _FULL_BYTES
    has_no_files = disk.f_files > 0 and disk.f_favail < _FULL_FILES
    return _disk_is_full(folder) if has_no_bytes or has_no_files else None


def _disk_is_full(folder: Path) -> str:
    return f"the disk that holds {folder.parent}, where the cases run, is full. {_NO_ROOM}"


class MachineLimits:
    """It is made before the case starts, by a process outside the case's namespaces."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._refused_forks = _refused_forks()

    def reached_now(self) -> str | None:
        return full_disk(self._scratch) or _near_the_users_limit()

    def reached_by_the_end(self) -> str | None:
        if _refused_forks() > self._refused_forks:
            return (
                f"a process could not be started, for the limit of this container or service (pids.max). {_NO_PROCESS}"
            )
        return self.reached_now() or self._quota_is_used_up()

    def _quota_is_used_up(self) -> str | None:
        """Only a write can tell."""
        try:
            (self._scratch / "room").write_bytes(bytes(_FULL_BYTES))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                return _disk_is_full(self._scratch)
        return None


def _refused_forks() -> int:
    """As our control groups count them, in either version."""
    total = 0
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            if controller in ("", "pids"):
                group = Path(name.lstrip("/"))
                total += sum(_count_in(_CGROUPS / controller / one / "pids.events") for one in (group, *group.parents))
    return total


def _count_in(events: Path) -> int:
    try:
        return int(events.read_text().split()[1])
    except OSError:
        return 0


def _near_the_users_limit() -> str | None:
    """Nothing counts the forks that `ulimit -u` refuses. So we lower it a little, and see whether a thread starts."""
    limit, hard_limit = resource.getrlimit(resource.RLIMIT_NPROC)
    if limit == resource.RLIM_INFINITY or _threads_of_all_users() + _SPARE_PROCESSES < limit:
        return None
    resource.setrlimit(resource.RLIMIT_NPROC, (max(0, limit - _SPARE_PROCESSES), hard_limit))
    try:
        (thread := threading.Thread(target=int)).start()
        thread.join()
    except RuntimeError:
        return f"a process cannot be started: you are at your limit of {limit} processes (ulimit -u). {_NO_PROCESS}"
    finally:
        resource.setrlimit(resource.RLIMIT_NPROC, (limit, hard_limit))
    return None


def _threads_of_all_users() -> int:
    """On macOS, threads do not count against the limit, and so cannot try it."""
    if sys.platform != "linux":
        return 0
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
