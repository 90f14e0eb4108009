"""A thread that the keeper traces: its registers, its memory, and how it is let go on."""

import ctypes
import errno
import functools
import os
import struct
from typing import Any

from canary.runner.clock.cpu import CPU
from canary.runner.clock.dial import SECOND

CONTINUE, TO_NEXT_CALL_STOP, STAY_SUSPENDED = 7, 24, 0x4208
_GET_MESSAGE, _GET_REGISTERS, _SET_REGISTERS, _SEIZE, _INTERRUPT = 0x4201, 0x4204, 0x4205, 0x4206, 0x4207
_GENERAL_REGISTERS, _ARM_CALL_NUMBER = 1, 0x404
# Call stops are marked; forks, vforks, clones, execs and the filter are followed; and all die with the keeper.
_OPTIONS = 0x1 | 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
_NO_CALL = -1
_PAIR = struct.Struct("qq")  # A timespec or a timeval.

MICROSECOND = 1000


@functools.cache
def libc() -> Any:
    library = ctypes.CDLL(None, use_errno=True)
    library.ptrace.argtypes = [ctypes.c_long] * 4
    library.getauxval.restype = ctypes.c_ulong
    return library


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def read_proc(path: str) -> bytes:
    """For a short file. It is several times faster than `open`."""
    fd = os.open(f"/proc/{path}", os.O_RDONLY)
    try:
        return os.read(fd, 8192)
    finally:
        os.close(fd)


def as_int(argument: int) -> int:
    """A C `int`, which comes in a register of 64 bits."""
    return ctypes.c_int(argument).value


class Tracee:
    """Each method raises OSError if the thread has been killed meanwhile."""

    def __init__(self, tid: int) -> None:
        self.tid = tid
        self.is_suspended = False  # By job control.
        self._files: dict[str, int] = {}  # Of /proc. To open one takes longer than to read it.

    @functools.cached_property
    def pid(self) -> int:
        return int(self.status(b"Tgid"))

    def has_handler(self, signal: int) -> bool:
        return bool(int(self.status(b"SigCgt"), 16) >> (signal - 1) & 1)

    def status(self, field: bytes) -> bytes:
        """Empty where the kernel is too old to tell."""
        return self.fact("status").partition(b"\n%b:" % field)[2].partition(b"\n")[0].strip()

    def fact(self, name: str) -> bytes:
        return os.pread(self._open(name, os.O_RDONLY), 8192, 0)

    def _open(self, name: str, mode: int) -> int:
        if name not in self._files:
            self._files[name] = os.open(f"/proc/{self.tid}/{name}", mode)
        return self._files[name]

    def seize(self) -> None:
        self._ptrace(_SEIZE, 0, _OPTIONS)

    def resume(self, how: int, signal: int = 0) -> None:
        self.is_suspended = how == STAY_SUSPENDED
        self._ptrace(how, 0, signal)

    def interrupt(self) -> None:
        self._ptrace(_INTERRUPT, 0, 0)

    def new_child(self) -> int:
        tid = ctypes.c_ulong()
        self._ptrace(_GET_MESSAGE, 0, ctypes.addressof(tid))
        return tid.value

    def close(self) -> None:
        for fd in self._files.values():
            os.close(fd)

    # Its memory.

    def read(self, address: int, size: int) -> bytes:
        data = os.pread(self._open("mem", os.O_RDWR), size, address) if address > 0 else b""
        if len(data) < size:
            raise OSError(errno.EIO, "no such memory")
        return data

    def read_start_of_text(self, address: int) -> bytes:
        return os.pread(self._open("mem", os.O_RDWR), 128, address).partition(b"\0")[0] if address > 0 else b""

    def write(self, address: int, data: bytes) -> None:
        os.pwrite(self._open("mem", os.O_RDWR), data, address)

    def read_time(self, address: int, unit: int = 1) -> int:
        """`unit`: the nanoseconds that its second field counts in."""
        seconds, rest = _PAIR.unpack(self.read(address, _PAIR.size))
        if seconds < 0 or rest < 0:
            raise OSError(errno.EIO, "no such time")
        return int(seconds * SECOND + rest * unit)

    def write_time(self, address: int, nanoseconds: int, unit: int = 1) -> None:
        if address:
            self.write(address, _PAIR.pack(nanoseconds // SECOND, nanoseconds % SECOND // unit))

    # Its registers.

    def transfer_registers(self, request: int, kind: int, values: "ctypes.Array[Any]") -> None:
        span = (ctypes.c_size_t * 2)(ctypes.addressof(values), ctypes.sizeof(values))
        self._ptrace(request, kind, ctypes.addressof(span))

    def _ptrace(self, request: int, address: int, data: int) -> None:
        checked(libc().ptrace(request, self.tid, address, data))


class Call:
    """The system call at whose start or end a thread is stopped."""

    def __init__(self, thread: Tracee) -> None:
        self.thread = thread
        self._registers = registers = (ctypes.c_long * CPU.registers)()
        thread.transfer_registers(_GET_REGISTERS, _GENERAL_REGISTERS, registers)
        self.number: int = registers[CPU.number]
        self.args: list[int] = [registers[place] for place in CPU.arguments]
        self.result: int = registers[CPU.result]

    def answer(self, result: int) -> None:
        """At its start. The kernel then does not make it."""
        self._store(_NO_CALL, {CPU.result: result})

    def make_instead(self, number: int, args: list[int]) -> None:
        """At its start. It is for the caller to put things back, with `end_as` or `make_again`."""
        self._store(number, dict(zip(CPU.arguments, args, strict=False)))

    def end_as(self, result: int) -> None:
        """At its end, with the registers as they were when this was read."""
        self._store(self.number, {CPU.result: result})

    def make_again(self, args: list[int]) -> None:
        """At its end, or at that of the call which was made in its place."""
        back = {CPU.counter: self._registers[CPU.counter] - CPU.call_bytes, CPU.result: self.number}
        self._store(_NO_CALL, back | dict(zip(CPU.arguments, args, strict=False)))

    def _store(self, number: int, changes: dict[int, int]) -> None:
        registers = type(self._registers).from_buffer_copy(self._registers)
        for place, value in changes.items():
            registers[place] = value
        if CPU.has_number_apart:
            self.thread.transfer_registers(_SET_REGISTERS, _ARM_CALL_NUMBER, (ctypes.c_int * 1)(number))
        else:
            registers[CPU.number] = number
        self.thread.transfer_registers(_SET_REGISTERS, _GENERAL_REGISTERS, registers)
