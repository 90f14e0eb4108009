"""Tells whether a case is idle: all of its threads are asleep, and nothing is on its way that would wake one."""

import contextlib
import functools
import os
import re
import socket
import struct
import tty
from collections.abc import Collection

import seccompy

from canary.runner.clock.timers import borrowed
from canary.runner.clock.tracee import Tracee, read_proc

# Where a thread sleeps that waits for something outside the case: our sandbox's answer, or a file system's daemon.
_SERVED_FROM_OUTSIDE = re.compile(rb"seccomp|request_wait_answer")
_LATELY_AWAKE_MAX = 4
_RECEIVING = ("read", "readv", "recvfrom", "recvmsg", "accept", "accept4")
# A row of /proc/net/tcp or tcp6 for a loopback address, whose timer for data that is not yet acknowledged runs.
_IN_FLIGHT = re.compile(rb"^ *\d+: \w*(?:7F|0{24}01000000):\w+ \S+ 01 \S+ 01:", re.MULTILINE)


class Idleness:
    def __init__(self) -> None:
        self.sockets_have_timeouts = False
        self._counts: dict[int, bytes] = {}  # When they were last idle.
        self._lately_awake: list[int] = []
        self._terminal: tuple[int, int] | None = None

    def is_idle(self, threads: dict[int, Tracee], root: int) -> bool:
        """No thread has run between two looks at all of them, so for a moment all slept at once."""
        # A thread that was not awake the last time has mostly slept since, so that look will do as the first.
        likely = [threads[tid] for tid in self._lately_awake if tid in threads]
        if (fresh := self._sleeps(likely, is_sure=False)) is None:
            return False
        before = self._counts | fresh
        for _ in range(2):
            self._let_terminals_deliver()
            if self._kernel_will_wake_one(threads.values(), root):
                return False
            if (counts := self._sleeps(threads.values(), is_sure=True)) is None:
                return False
            moved = [tid for tid, count in counts.items() if count != before.get(tid)]
            self._lately_awake = [tid for tid, count in counts.items() if count != self._counts.get(tid)]
            if not moved:
                self._counts = counts
                return True
            before = counts
        return False

    def _kernel_will_wake_one(self, threads: Collection[Tracee], root: int) -> bool:
        return _has_data_in_flight(root) or (
            self.sockets_have_timeouts and any(map(_waits_on_socket_with_timeout, threads))
        )

    def _sleeps(self, threads: Collection[Tracee], is_sure: bool) -> dict[int, bytes] | None:
        """How often each has left the CPU. None if one is awake."""
        counts = {}
        for thread in threads:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                # One that is about to sleep says so already. But only one that has left the CPU has a place.
                place = thread.fact("wchan") if is_sure else b""
                status = thread.fact("status")
                state = status[status.index(b"\nState:") + 8 :][:1]
                is_asleep = state == b"S" and place != b"0" and not _SERVED_FROM_OUTSIDE.search(place)
                if not (is_asleep or state == b"Z" or thread.is_suspended):
                    self._lately_awake = [thread.tid, *self._lately_awake[:_LATELY_AWAKE_MAX]]
                    return None
                counts[thread.tid] = status[status.index(b"\nvoluntary_ctxt") :]
        return counts

    def _let_terminals_deliver(self) -> None:
        """A worker of the kernel's hands on what is written to a terminal. So we send a byte of our own after it."""
        if self._terminal is None:
            self._terminal = os.openpty()
            tty.setraw(self._terminal[1])
        os.write(self._terminal[0], b"!")
        os.read(self._terminal[1], 1)


def _has_data_in_flight(pid: int) -> bool:
    """TCP may hold a small write back for 40 ms, until the one before it is acknowledged."""
    for family in ("", "6"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            in_use = re.search(rb"TCP6?: inuse (\d+)", read_proc(f"{pid}/net/sockstat{family}"))
            if in_use and int(in_use[1]) > 1:  # The table takes a millisecond to read.
                with open(f"/proc/{pid}/net/tcp{family}", "rb") as table:
                    if _IN_FLIGHT.search(table.read()):
                        return True
    return False


@functools.cache
def _receiving_calls() -> set[bytes]:
    return {b"%d" % seccompy.syscall_nr(name) for name in _RECEIVING}


def _waits_on_socket_with_timeout(thread: Tracee) -> bool:
    """The kernel keeps that timeout, so it is waited out in real time."""
    with contextlib.suppress(OSError):
        number, *args = thread.fact("syscall").split()
        if number in _receiving_calls():
            with borrowed(thread.pid, int(args[0], 16)) as fd:
                peer = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, fd)
                try:
                    return any(peer.getsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.calcsize("qq")))
                finally:
                    peer.detach()
    return False
