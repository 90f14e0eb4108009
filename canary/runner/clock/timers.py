"""The timers that go off by a signal or on a descriptor. The keeper holds them in the kernel's place."""

import contextlib
import ctypes
import fcntl
import functools
import os
import re
import signal
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import seccompy

from canary.runner.clock.dial import SECOND, Dial, tells_time
from canary.runner.clock.tracee import MICROSECOND, Call, as_int, checked, libc, read_proc

CALLS = ("alarm", "setitimer", "getitimer", "timer_settime", "timer_gettime", "timerfd_settime", "timerfd_gettime")

_ABSOLUTE = 1
_SECOND_FIELD = 16  # Of a setting: its interval comes first, and then its value.
_SET_TICKS = 0x40085400
_SIGNAL_INFO, _SENT_BY_A_TIMER = struct.Struct("iii4xiiQ96x"), -2
_POSIX_TIMER = r"ID: %d\nsignal: (\d+)/(\w+)\nnotify: (\w+)/(\w+)\.(\d+)\nClockID: (-?\d+)"

_Key = tuple[int, str, int]  # The process, the kind of timer, and its number there.
_GoOff = Callable[[int], None]  # Is given how many times it has been due.


@dataclass
class Timer:
    deadline: int
    length: int
    interval: int
    go_off: _GoOff

    @property
    def is_of_event_loop(self) -> bool:
        return bool(self.interval)


class Timers:
    def __init__(self, dial: Dial) -> None:
        self.running: dict[_Key, Timer] = {}
        self._dial = dial

    def on_call(self, name: str, call: Call) -> None:
        """A timer that counts CPU time is left to the kernel, and so is a call that it would refuse."""
        pid, number = call.thread.pid, as_int(call.args[0])
        if name == "alarm":
            left, _ = self._set((pid, "alarm", 0), number % 2**32 * SECOND, 0, functools.partial(_send_alarm, pid))
            call.answer(max(1, round(left / SECOND)) if left else 0)
        elif name.endswith("itimer"):
            if number == signal.ITIMER_REAL:
                self._on_setting(name, call, (pid, "alarm", 0), functools.partial(_send_alarm, pid))
        elif found := (_descriptor_timer if name.startswith("timerfd") else _posix_timer)(pid, number):
            clock, go_off = found
            if name == "timerfd_settime" and tells_time(clock):
                _forget_ticks(pid, number)
            if tells_time(clock):
                self._on_setting(name, call, (pid, name.partition("_")[0], number), go_off, clock)

    def _on_setting(self, name: str, call: Call, key: _Key, go_off: _GoOff, clock: int | None = None) -> None:
        thread, unit = call.thread, MICROSECOND if clock is None else 1
        if "get" in name:
            told_at, (left, interval) = call.args[1], self._setting_of(key)
        else:
            flags, new, told_at = (0, *call.args[1:3]) if clock is None else call.args[1:4]
            every, first = (thread.read_time(new + field, unit) for field in (0, _SECOND_FIELD))
            if first and clock is not None and flags & _ABSOLUTE:
                first = max(1, first - self._dial.read(clock))
            left, interval = self._set(key, first, every, go_off)
        if told_at:
            thread.write_time(told_at, interval, unit)
            thread.write_time(told_at + _SECOND_FIELD, left, unit)
        call.answer(0)

    def _setting_of(self, key: _Key) -> tuple[int, int]:
        timer = self.running.get(key)
        return (max(MICROSECOND, timer.deadline - self._dial.read()), timer.interval) if timer else (0, 0)

    def _set(self, key: _Key, first: int, interval: int, go_off: _GoOff) -> tuple[int, int]:
        """Returns the setting that it had."""
        before = self._setting_of(key)
        self.running.pop(key, None)
        if first:
            self.running[key] = Timer(self._dial.read() + first, interval or first, interval, go_off)
        return before

    def fire(self, now: int) -> int:
        """Returns how many were due."""
        due = [(key, timer) for key, timer in self.running.items() if timer.deadline <= now]
        for key, timer in due:
            times = 1 + (now - timer.deadline) // timer.interval if timer.interval else 1
            timer.deadline += times * timer.interval
            try:
                timer.go_off(times)
            except OSError:  # It has been deleted or closed, which we do not watch for.
                timer.interval = 0
            if not timer.interval:
                del self.running[key]
        return len(due)

    def forget(self, pid: int) -> None:
        if self.running:
            self.running = {key: timer for key, timer in self.running.items() if key[0] != pid}


def _send_alarm(pid: int, _times: int) -> None:
    os.kill(pid, signal.SIGALRM)


def _posix_timer(pid: int, number: int) -> tuple[int, _GoOff] | None:
    def look_up() -> re.Match[str] | None:
        return re.search(_POSIX_TIMER % number, read_proc(f"{pid}/timers").decode())

    def go_off(times: int) -> None:
        if not (found := look_up()):
            raise ProcessLookupError
        sent, value, how, whom, target, _ = found.groups()
        info = _SIGNAL_INFO.pack(int(sent), 0, _SENT_BY_A_TIMER, number, min(times - 1, 2**31 - 1), int(value, 16))
        if whom == "tid":
            checked(libc().syscall(seccompy.syscall_nr("rt_tgsigqueueinfo"), pid, int(target), int(sent), info))
        elif how != "none":
            checked(libc().syscall(seccompy.syscall_nr("rt_sigqueueinfo"), pid, int(sent), info))

    return (int(found[6]), go_off) if (found := look_up()) else None


def _descriptor_timer(pid: int, fd: int) -> tuple[int, _GoOff] | None:
    def go_off(times: int) -> None:
        with borrowed(pid, fd) as copy:
            fcntl.ioctl(copy, _SET_TICKS, struct.pack("Q", times))

    found = re.search(rb"clockid: (\d+)", read_proc(f"{pid}/fdinfo/{fd}"))
    return (int(found[1]), go_off) if found else None


def _forget_ticks(pid: int, fd: int) -> None:
    with borrowed(pid, fd) as copy:
        checked(libc().timerfd_settime(copy, 0, ctypes.create_string_buffer(2 * _SECOND_FIELD), None))


@contextlib.contextmanager
def borrowed(pid: int, fd: int) -> Iterator[int]:
    """Never kept, or the timer would stay in the harness's epoll after the harness has closed it."""
    with contextlib.ExitStack() as opened:
        process = checked(libc().syscall(seccompy.syscall_nr("pidfd_open"), pid, 0))
        opened.callback(os.close, process)
        copy = checked(libc().syscall(seccompy.syscall_nr("pidfd_getfd"), process, fd, 0))
        opened.callback(os.close, copy)
        yield copy
