"""Makes a running process read the case's clock.

Programs read the time without a system call, from the vDSO: a small library that the kernel maps into each of them.
We write our own functions into a process's copy of it, over its section headers, which no running program needs.
"""

import ctypes
import functools
import struct
from typing import NamedTuple

import seccompy

from canary.runner.clock import filters
from canary.runner.clock.cpu import CPU
from canary.runner.clock.dial import Dial
from canary.runner.clock.tracee import Call, Tracee, libc, read_proc

_AT_SYSINFO_EHDR, _SHT_DYNSYM, _SET_MODE_FILTER = 33, 11, 1
_HEADER = struct.Struct("40xQ12xH")  # Where the section headers are, and how many.
_SECTION = struct.Struct("4xI16xQQI20x")  # Its type, where it is, its size, and the section of its names.
_SYMBOL = struct.Struct("I4xQ8x")  # Where its name is, and where it is itself.
_PROGRAM = struct.Struct("HP")
_INSTRUCTION_BYTES = 8  # Of a filter.


class _Patch(NamedTuple):
    """Each place counts from the start of the vDSO."""

    start: int
    code: bytes
    table: int
    filter: int


@functools.cache
def patch() -> _Patch:
    """It is the same for every process, so it is worked out from our own copy."""
    base = libc().getauxval(_AT_SYSINFO_EHDR)
    if not base:
        raise OSError("there is no vDSO")
    headers, count = _HEADER.unpack(ctypes.string_at(base, _HEADER.size))
    image = bytearray(ctypes.string_at(base, headers + count * _SECTION.size))
    functions = _functions(bytes(image), headers)
    ours = bytearray(CPU.read_clock + Dial(0).table())
    for name in functions.keys() & set(filters.names().values()):
        is_ours = name == "clock_gettime"
        jump = CPU.jump(headers + (0 if is_ours else len(ours)) - functions[name])
        image[functions[name] : functions[name] + len(jump)] = jump
        ours += b"" if is_ours else CPU.call(seccompy.syscall_nr(name))
    if len(ours) + _PROGRAM.size + len(filters.for_readings()) > count * _SECTION.size:
        raise OSError("the vDSO has no room")
    start = min(functions.values())
    return _Patch(start, bytes(image[start:headers] + ours), headers + len(CPU.read_clock), headers + len(ours))


def _functions(image: bytes, headers: int) -> dict[str, int]:
    sections = list(_SECTION.iter_unpack(image[headers:]))
    [(start, size, names)] = [one[1:] for one in sections if one[0] == _SHT_DYNSYM]
    found = {}
    for name_at, place in _SYMBOL.iter_unpack(image[start : start + size]):
        name = image[sections[names][1] + name_at :].partition(b"\0")[0].decode()
        if name.startswith(("__vdso_", "__kernel_")):
            found[name.removeprefix("__vdso_").removeprefix("__kernel_")] = place
    return found


class Vdso:
    """That of one process, which runs no code while it is written to."""

    def __init__(self, thread: Tracee) -> None:
        """Any of the process's threads will do."""
        self._base = dict(struct.iter_unpack("QQ", read_proc(f"{thread.tid}/auxv"))).get(_AT_SYSINFO_EHDR, 0)
        if not self._base:
            raise ProcessLookupError
        thread.write(self._base + patch().start, patch().code)

    def set_time(self, thread: Tracee, table: bytes) -> None:
        thread.write(self._base + patch().table, table)

    def load_filter_in_place_of(self, call: Call) -> None:
        program, address = filters.for_readings(), self._base + patch().filter
        header = _PROGRAM.pack(len(program) // _INSTRUCTION_BYTES, address + _PROGRAM.size)
        call.thread.write(address, header + program)
        call.make_instead(seccompy.syscall_nr("seccomp"), [_SET_MODE_FILTER, filters.FLAGS, address])
