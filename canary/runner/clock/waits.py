"""The system calls that wait with a timeout. Each is made to wait for ever, and is broken off when its time is up."""

import errno
from typing import Literal, NamedTuple

import seccompy

from canary.runner.clock.dial import MONOTONIC, REALTIME, Dial, tells_time
from canary.runner.clock.tracee import MICROSECOND, Call, as_int

MILLISECOND = 10**6
RESTART_UNLESS_HANDLED = -514  # The kernel then makes the call again, or gives EINTR if a signal's handler has run.

_BROKEN_OFF = (-errno.EINTR, -512, -513, RESTART_UNLESS_HANDLED, -516)
_FUTEX_WAIT, _FUTEX_WAIT_UNTIL, _FUTEX_COMMAND, _FUTEX_ON_REALTIME = 0, 9, 0x7F, 0x100
_TIMER_ABSTIME = 1


class Kind(NamedTuple):
    timeout: int  # Which argument it is.
    unit: int = 1  # Milliseconds stand in the argument itself. For the others, it points to them.
    when_up: int = 0  # What the call then returns.
    left: int | None = None  # The argument that points to where it says how much time was left.
    serves: Literal["sleep", "events", "select", "other"] = "other"


KINDS = {
    "nanosleep": Kind(0, left=1, serves="sleep"),
    "clock_nanosleep": Kind(2, left=3, serves="sleep"),
    "poll": Kind(2, MILLISECOND),
    "ppoll": Kind(2, left=2),
    "select": Kind(4, MICROSECOND, left=4, serves="select"),
    "pselect6": Kind(4, left=4, serves="select"),
    "epoll_wait": Kind(3, MILLISECOND, serves="events"),
    "epoll_pwait": Kind(3, MILLISECOND, serves="events"),
    "epoll_pwait2": Kind(3, serves="events"),
    "futex": Kind(3, when_up=-errno.ETIMEDOUT),
    "rt_sigtimedwait": Kind(2, when_up=-errno.EAGAIN),
    "semtimedop": Kind(3, when_up=-errno.EAGAIN),
    "mq_timedreceive": Kind(4, when_up=-errno.ETIMEDOUT),
    "mq_timedsend": Kind(4, when_up=-errno.ETIMEDOUT),
}


class Wait:
    def __init__(self, call: Call, kind: Kind, now: int, length: int, is_relative: bool) -> None:
        self.call = call
        self.length = length
        self.deadline = now + length
        self.is_of_event_loop = kind.serves == "events"
        self.is_ended_by_us = False
        self._kind = kind
        self._is_relative = is_relative

    def begin(self) -> None:
        call, kind = self.call, self._kind
        if kind.serves == "sleep":  # It cannot do without a timeout, so it waits for nothing to become ready.
            # The first argument is then unused. It stays, since arm64 takes a call up again with the one that we set.
            call.make_instead(seccompy.syscall_nr("ppoll"), [call.args[0], 0, 0, 0])
        else:
            never = -1 if kind.unit == MILLISECOND else 0
            call.make_instead(call.number, [*call.args[: kind.timeout], never])

    def end(self, result: int, now: int) -> bool:
        """Returns whether it is over. If not, something has broken into it, and the kernel may take it up again."""
        call, kind = self.call, self._kind
        is_broken_off, is_up = result in _BROKEN_OFF, now >= self.deadline
        if is_broken_off and is_up:
            self._clear_sets()
            call.end_as(kind.when_up)
        else:
            call.end_as(RESTART_UNLESS_HANDLED if is_broken_off else result)
        if kind.left is not None and self._is_relative and not (kind.serves == "sleep" and is_up):
            call.thread.write_time(call.args[kind.left], max(0, self.deadline - now), kind.unit)
        return is_up or not is_broken_off

    def is_taken_up_by(self, call: Call) -> bool:
        return call.number == self.call.number and call.args == self.call.args

    def _clear_sets(self) -> None:
        if self._kind.serves == "select":
            count, *sets = self.call.args[:4]
            for address in filter(None, sets):
                self.call.thread.write(address, bytes((as_int(count) + 63) // 64 * 8))


def wait_of(name: str, call: Call, dial: Dial) -> Wait | None:
    """None if the call can be left to the kernel: it does not wait, or not for the time of day to move."""
    kind, (clock, is_relative) = KINDS[name], _clock_of(name, call.args)
    if not tells_time(clock):
        return None
    timeout = call.args[kind.timeout]
    length = as_int(timeout) * MILLISECOND if kind.unit == MILLISECOND else call.thread.read_time(timeout, kind.unit)
    if is_relative and length <= 0:
        return None
    if not is_relative:
        length -= dial.read(clock)
    return Wait(call, kind, dial.read(), length, is_relative)


def _clock_of(name: str, args: list[int]) -> tuple[int, bool]:
    """And whether the timeout counts from now."""
    if name == "clock_nanosleep":
        return as_int(args[0]), not args[1] & _TIMER_ABSTIME
    if name == "futex" and args[1] & _FUTEX_COMMAND == _FUTEX_WAIT_UNTIL:
        return REALTIME if args[1] & _FUTEX_ON_REALTIME else MONOTONIC, False
    if name.startswith("mq_"):
        return REALTIME, False
    return MONOTONIC, True


def conditions_for_a_stop(name: str) -> list[list[seccompy.ArgCmp]]:
    """The filter stops the call if all of one list hold."""
    kind = KINDS[name]
    has_timeout = [seccompy.ArgCmp(kind.timeout, seccompy.CmpOp.NE, 0)]
    if kind.unit == MILLISECOND:
        return [[*has_timeout, seccompy.ArgCmp(kind.timeout, seccompy.CmpOp.MASKED_EQ, 0, mask=1 << 31)]]
    if name == "futex":
        commands = (_FUTEX_WAIT, _FUTEX_WAIT_UNTIL)
        return [
            [*has_timeout, seccompy.ArgCmp(1, seccompy.CmpOp.MASKED_EQ, one, mask=_FUTEX_COMMAND)] for one in commands
        ]
    return [has_timeout]
