"""The places outside a case's folder in which any program expects that it may write."""

import functools
import os
from pathlib import Path

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")
_TEMP = ("/tmp", "/var/tmp", "/dev/shm", "/run/lock")


@functools.cache
def devices() -> list[Path]:
    """Those that hold nothing. With them goes /proc, in which a harness's own sandbox writes its ids."""
    paths = [Path("/proc"), *(Path("/dev", name) for name in _DEVICES)]
    return [path for path in paths if path.exists()]


@functools.cache
def temp_folders() -> list[Path]:
    """Many a script writes there, whatever TMPDIR says."""
    return sorted({Path(name).resolve() for name in _TEMP if os.path.isdir(name)})


def temp_entries() -> dict[Path, set[str]]:
    """The names that are now in each temporary folder that can be listed."""
    return {folder: set(os.listdir(folder)) for folder in temp_folders() if os.access(folder, os.R_OK)}
