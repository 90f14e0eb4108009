"""Asks psutil about another process, which may have ended, or about which the system may not tell."""

import contextlib

import psutil

# On macOS, psutil raises the last two for a process that is just then ending or starting a new program.
UNREADABLE = (psutil.Error, OSError, SystemError)


def command_line(process: psutil.Process) -> list[str]:
    """Empty if it cannot be read."""
    with contextlib.suppress(*UNREADABLE):
        return process.cmdline()
    return []


def program(process: psutil.Process) -> str:
    """Empty if it cannot be read."""
    with contextlib.suppress(*UNREADABLE):
        return process.exe()
    return ""


def environment(process: psutil.Process) -> dict[str, str]:
    """Empty if it cannot be read. macOS hides that of its own programs, such as `sh` and `sleep`."""
    with contextlib.suppress(*UNREADABLE):
        return process.environ()
    return {}


def working_folder(process: psutil.Process) -> str:
    """Empty if it cannot be read."""
    with contextlib.suppress(*UNREADABLE):
        return process.cwd()
    return ""


def is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except UNREADABLE:  # That we may not look at it does not mean that it has gone.
        return psutil.pid_exists(pid)
