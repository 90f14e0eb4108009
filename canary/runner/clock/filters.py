"""Which system calls stop for the keeper: those about timers from the start, and those that tell the time later."""

import errno
import functools
import socket

import seccompy
from seccompy import Action, ArgCmp, CmpOp, Filter, FilterFlag

from canary.runner.clock import readings, timers, waits
from canary.runner.clock.cpu import OUR_OWN_READING

FLAGS = FilterFlag.TSYNC | FilterFlag.SPEC_ALLOW


@functools.cache
def number_of(name: str) -> int | None:
    """Arm has only the newer calls."""
    try:
        return seccompy.syscall_nr(name)
    except ValueError:
        return None


@functools.cache
def names() -> dict[int, str]:
    """By number."""
    wanted = (*waits.KINDS, *timers.CALLS, *readings.OF_CLOCKS, *readings.OF_FILES, "setsockopt")
    return {number: name for name in wanted if (number := number_of(name)) is not None}


@functools.cache
def for_timers() -> Filter:
    rules = Filter(default=Action.ALLOW, flags=FLAGS)
    for name in names().values():
        if name in waits.KINDS:
            for conditions in waits.conditions_for_a_stop(name):
                rules.trace(name, args=conditions)
        elif name in timers.CALLS:
            rules.trace(name)
    rules.trace("setsockopt", args=[ArgCmp(2, CmpOp.EQ, socket.SO_RCVTIMEO)])
    rules.errno("io_uring_setup", errno.ENOSYS)  # No filter sees its timeouts. Programs do without, as in Docker.
    assert rules.program
    return rules


@functools.cache
def for_readings() -> bytes:
    rules = Filter(default=Action.ALLOW, flags=FLAGS)
    for name in names().values():
        if name == "clock_gettime":
            rules.trace(name, args=[ArgCmp(2, CmpOp.NE, OUR_OWN_READING)])
        elif name in (*readings.OF_CLOCKS, *readings.OF_FILES):
            rules.trace(name)
    return rules.program
