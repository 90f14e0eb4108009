"""The system calls that tell the time: that of a clock, and those of a file."""

import os
import struct
import sys

from canary.runner.clock.dial import REALTIME, SECOND, Dial, tells_time
from canary.runner.clock.tracee import MICROSECOND, Call, as_int

OF_CLOCKS = ("clock_gettime", "gettimeofday", "time")
OF_FILES = {"stat": 1, "lstat": 1, "fstat": 1, "newfstatat": 2, "statx": 4}  # Which argument takes the answer.

# Where the stamps begin in the answer, and their order.
_STAT = 72, ("read", "written", "changed")
_STATX = 64, ("read", "made", "changed", "written")
_STAMP = struct.Struct("qq")
_LASTING = (
    b"/usr/lib",
    b"/usr/bin/",
    b"/usr/share/",
    b"/lib/",
    b"/etc/",
    b"pipe:",
    os.fsencode(f"{sys.base_prefix}/lib"),
)


def answer_from_clock(name: str, call: Call, dial: Dial) -> None:
    thread, (first, second, *_) = call.thread, call.args
    if name == "clock_gettime":
        if tells_time(as_int(first)):
            thread.write_time(second, dial.read(as_int(first)))
            call.answer(0)
    elif name == "gettimeofday":
        thread.write_time(first, dial.read(REALTIME), MICROSECOND)
        if second:  # The time zone, which Linux no longer keeps.
            thread.write(second, bytes(8))
        call.answer(0)
    else:
        seconds = dial.read(REALTIME) // SECOND
        if first:
            thread.write(first, struct.pack("q", seconds))
        call.answer(seconds)


def is_of_a_lasting_file(name: str, call: Call) -> bool:
    """Most such calls are made as a program starts, on files that no case can change. Those need no second stop."""
    path_at = 1 if name in ("newfstatat", "statx") else 0
    path = b"" if name == "fstat" else call.thread.read_start_of_text(call.args[path_at])
    if not path and as_int(call.args[0]) >= 0:
        path = os.readlink(b"/proc/%d/fd/%d" % (call.thread.tid, as_int(call.args[0])))
    return path.startswith(_LASTING) and b".." not in path


def correct_stamps(name: str, call: Call, dial: Dial, end: Call) -> None:
    if end.result:
        return
    offset, order = _STATX if name == "statx" else _STAT
    address = call.args[OF_FILES[name]] + offset
    data = call.thread.read(address, _STAMP.size * len(order))
    real = dict(zip(order, (seconds * SECOND + rest for seconds, rest in _STAMP.iter_unpack(data)), strict=True))
    told = {which: dial.stamp(stamp) for which, stamp in real.items()}
    if real["written"] > real["changed"]:  # Only a program can have set it so, and that went by the case's clock.
        told["written"] = real["written"]
    if told != real:
        call.thread.write(address, b"".join(_STAMP.pack(*divmod(stamp, SECOND)) for stamp in told.values()))
