"""All that differs between x86-64 and arm64: where a system call's registers are, and a few lines of machine code."""

import platform
from collections.abc import Callable
from typing import NamedTuple

OUR_OWN_READING = 0x636C6F63  # As a third argument, it lets the code below read the kernel's clock unstopped.


class Cpu(NamedTuple):
    registers: int  # How many there are. The next five are places among them.
    arguments: tuple[int, ...]
    result: int
    number: int
    counter: int  # The program counter.
    call_bytes: int  # The length of the instruction that makes a system call.
    has_number_apart: bool  # The kernel keeps the number of the current call outside these registers.
    shows_a_broken_call: bool  # At a signal's stop, its arguments are still there, and it can still be taken up again.
    read_clock: bytes  # A `clock_gettime` that goes by the table which follows it: see `Dial.table`.
    call: Callable[[int], bytes]  # A function that makes the system call of this number.
    jump: Callable[[int], bytes]  # The start of a function, which goes on so many bytes further.


def _words(*instructions: int) -> bytes:
    return b"".join(one.to_bytes(4, "little") for one in instructions)


_X86_64 = Cpu(
    registers=27,
    arguments=(14, 13, 12, 7, 9, 8),
    result=10,
    number=15,
    counter=16,
    call_bytes=2,
    has_number_apart=False,
    shows_a_broken_call=True,
    read_clock=bytes.fromhex(
        "b8e4000000 ba636f6c63 0f05"  # clock_gettime(edi, rsi, OUR_OWN_READING)
        "85c0 753f"  # Return if it failed,
        "83ff0b 773a 89ff"  # or for a clock above 11,
        "8d4ffe 83f901 7630"  # or for 2 and 3, which count CPU time.
        "4c8d052a000000"  # r8 = the table
        "48690600ca9a3b 48034608"  # rax = the time in nanoseconds
        "418b08 48d3e8"  # rax >>= table[0]
        "490344f808"  # rax += table[1 + the clock]
        "31d2 b900ca9a3b 48f7f1"  # Split it into seconds and nanoseconds,
        "488906 48895608 31c0 c3"  # store them, and return 0.
    ),
    call=lambda number: b"\xb8" + number.to_bytes(4, "little") + b"\x0f\x05\xc3",
    jump=lambda distance: b"\xe9" + (distance - 5).to_bytes(4, "little"),
)

_ARM64 = Cpu(
    registers=34,
    arguments=(0, 1, 2, 3, 4, 5),
    result=0,
    number=8,
    counter=32,
    call_bytes=4,
    has_number_apart=True,
    shows_a_broken_call=False,
    read_clock=_words(
        *(0x2A0003E9, 0xD2800E28, 0xD28DEC62, 0xF2AC6D82, 0xD4000001),  # clock_gettime(w9 = w0, x1, OUR_OWN_READING)
        0xB5000240,  # Return if it failed,
        *(0x71002D3F, 0x54000208),  # or for a clock above 11,
        *(0x5100092A, 0x7100055F, 0x540001A9),  # or for 2 and 3, which count CPU time.
        0x100001AA,  # x10 = the table
        *(0xA940302B, 0xD299400D, 0xF2A7734D, 0x9B0D316B),  # x11 = the time in nanoseconds
        *(0xF840854C, 0x9ACC256B),  # x11 >>= table[0]
        *(0xF869794C, 0x8B0C016B),  # x11 += table[1 + the clock]
        *(0x9ACD096C, 0x9B0DAD8B),  # Split it into seconds and nanoseconds,
        *(0xA9002C2C, 0xD65F03C0),  # store them, and return 0.
    ),
    call=lambda number: _words(0xD2800008 | number << 5, 0xD4000001, 0xD65F03C0),
    jump=lambda distance: _words(0xD503245F, 0x14000000 | (distance - 4) // 4),  # `bti c` first: it is called.
)

_BY_NAME = {"x86_64": _X86_64, "aarch64": _ARM64}

IS_KNOWN = platform.machine() in _BY_NAME
CPU = _BY_NAME.get(platform.machine(), _X86_64)
