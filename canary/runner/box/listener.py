"""The supervisor's end of a seccomp filter: it takes each stopped call, reads the caller's memory, and answers.

A case of `runplan` makes some 800 such calls, so this goes straight to the kernel, and not through seccompy.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import struct
from typing import NamedTuple

_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104  # The ioctls of seccomp_unotify(2).
_CALL, _ANSWER = struct.Struct("QI4xi12x6Q"), struct.Struct("QqiI")
_GO_ON = _ON_THE_SAME_CORE = 1
_BYTES_MAX = 4096  # Of a path.


class StoppedCall(NamedTuple):
    id: int
    pid: int
    number: int
    args: tuple[int, ...]


class Listener:
    def __init__(self, fd: int) -> None:
        self.has_lost_a_call = False  # It may then have failed with EINTR, as a call on a file otherwise never does.
        self._fd = fd
        self._next_id: int | None = None
        self._read_memory = ctypes.CDLL(None, use_errno=True).process_vm_readv
        pointer, count = ctypes.c_void_p, ctypes.c_ulong
        self._read_memory.argtypes = [ctypes.c_int, pointer, count, pointer, count, count]
        self._buffer = ctypes.create_string_buffer(_BYTES_MAX)
        self._here = (ctypes.c_ulong * 2)(ctypes.addressof(self._buffer), _BYTES_MAX)
        self._there = (ctypes.c_ulong * 2)()
        with contextlib.suppress(OSError):  # Since Linux 6.6.
            fcntl.ioctl(fd, _SET_FLAGS, _ON_THE_SAME_CORE)

    def next_call(self) -> StoppedCall | None:
        """None once every process is gone. Before Linux 6.11 it then waits for ever."""
        while True:
            try:
                fields = _CALL.unpack(fcntl.ioctl(self._fd, _RECEIVE, bytes(_CALL.size)))
                self.has_lost_a_call |= self._next_id not in (None, fields[0])  # The kernel counts them up.
                self._next_id = fields[0] + 1
                return StoppedCall(fields[0], fields[1], fields[2], fields[3:])
            except (FileNotFoundError, InterruptedError):  # A signal has taken the call back.
                events = select.poll()
                events.register(self._fd, select.POLLHUP)
                if events.poll(0):
                    return None

    def answer(self, call: StoppedCall, error: int | None) -> None:
        """With None, the call goes on. With 0 it is not made, and seems to have worked."""
        answer = _ANSWER.pack(call.id, 0, 0, _GO_ON) if error is None else _ANSWER.pack(call.id, 0, -error, 0)
        try:
            fcntl.ioctl(self._fd, _SEND, answer)
        except FileNotFoundError:  # A signal has taken it back, or killed its caller.
            self.has_lost_a_call = True

    def read(self, call: StoppedCall, address: int, size: int = _BYTES_MAX) -> bytes:
        """Less where the caller's memory ends. Raises PermissionError if the caller lets nobody look at it."""
        self._there[0], self._there[1] = address, max(0, min(size, _BYTES_MAX))
        count = self._read_memory(call.pid, self._here, 1, self._there, 1, 0)
        if count >= 0:
            return ctypes.string_at(self._buffer, count)
        if (number := ctypes.get_errno()) != errno.EFAULT:
            raise OSError(number, os.strerror(number))
        return b""
