"""Says what each process of a harness that stands still is waiting on. Only Linux tells."""

import contextlib
import os
from pathlib import Path

import psutil

from canary.runner.clock.filters import number_of
from canary.runner.processes import isolation
from canary.runner.processes.process_facts import UNREADABLE, command_line
from canary.text.plain import shorten

_PROCESSES_MAX = 6
_WORDS_MAX = 3
_FOR = {
    "wait4 waitid": "for a child to exit",
    "futex": "for a lock, or for another of its threads",
    "flock fcntl": "for the lock on a file",
    "pause rt_sigsuspend rt_sigtimedwait": "for a signal",
    "open openat": "for the other end of a named pipe",
    "accept accept4": "for a connection",
    "poll ppoll select pselect6 epoll_wait epoll_pwait epoll_pwait2": "for input or a timer",
}
_ON_A_STREAM = {"read readv recvfrom recvmsg": "to read from", "write writev sendto sendmsg": "to write to"}


def what_they_wait_on(parts: list[psutil.Process], agents: set[int]) -> list[str]:
    """`agents` are the ids of the stubs."""
    found = []
    for process in parts:
        with contextlib.suppress(*UNREADABLE):
            found.append(f"{_name(process, agents)} {_state_of(process, agents)}")
    return found[:_PROCESSES_MAX]


def _name(process: psutil.Process, agents: set[int]) -> str:
    if process.pid in agents:
        return "the agent"
    return f"`{shorten(' '.join(os.path.basename(word) for word in command_line(process)[:_WORDS_MAX]), 60)}`"


def _state_of(process: psutil.Process, agents: set[int]) -> str:
    if process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
        return "is suspended"
    number, *args = Path(f"/proc/{process.pid}/syscall").read_text().split()
    if not number.isdigit():
        return "computes, or polls"
    if int(number) == number_of("ppoll") and not int(args[1], 16):  # What the keeper makes of a sleep.
        return "sleeps"
    if does := _among(_ON_A_STREAM, int(number)):
        return f"waits {does} {_stream(process.pid, int(args[0], 16), agents)}"
    return f"waits {_among(_FOR, int(number)) or f'in system call {number}'}"


def _among(table: dict[str, str], number: int) -> str | None:
    return next((words for calls, words in table.items() if number in map(number_of, calls.split())), None)


def _stream(pid: int, fd: int, agents: set[int]) -> str:
    target = os.readlink(f"/proc/{pid}/fd/{fd}")
    if target.startswith(("/dev/pts/", "/dev/tty")):
        return "its terminal"
    if target.startswith("socket:"):
        return "a socket"
    if not target.startswith("pipe:"):
        return os.path.basename(target)
    others = [_name(other, agents) for other in isolation.descendants() if other.pid != pid and _holds(other, target)]
    return f"a pipe that {others[-1]} holds open" if others else "a pipe"


def _holds(process: psutil.Process, target: str) -> bool:
    with contextlib.suppress(OSError):
        return any(os.readlink(link) == target for link in Path(f"/proc/{process.pid}/fd").iterdir())
    return False
