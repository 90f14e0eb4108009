"""All the threads of a case, and what is done each time that one of them stops for the keeper."""

import contextlib
import errno
import functools
import os
import signal
from collections import defaultdict, deque
from collections.abc import Callable

from canary.runner.clock import filters, readings, timers, waits
from canary.runner.clock.board import Link
from canary.runner.clock.cpu import CPU
from canary.runner.clock.dial import Dial
from canary.runner.clock.idleness import Idleness
from canary.runner.clock.tracee import CONTINUE, STAY_SUSPENDED, TO_NEXT_CALL_STOP, Call, Tracee, read_proc
from canary.runner.clock.vdso import Vdso

_NEW_THREAD_EVENTS, _EXEC_EVENT, _FILTER_EVENT, _STOP_EVENT = (1, 2, 3), 4, 7, 128
_CALL_STOP = signal.SIGTRAP | 0x80
_GIVE_EINTR = ("epoll_wait", "epoll_pwait", "epoll_pwait2", "rt_sigtimedwait", "semtimedop")
_WRITES = ("write", "sendto")

_Step = Callable[[Call], None]


def _nothing(_call: Call) -> None:
    pass


class Threads:
    def __init__(self, root: Tracee, dial: Dial, link: Link) -> None:
        self.waits: dict[int, waits.Wait] = {}  # By thread.
        self.timers = timers.Timers(dial)
        self.read_our_clock = False
        self._root = root
        self._dial = dial
        self._link, self._board = link, link.board
        self._idleness = Idleness()
        self._all = {root.tid: root}
        self._broken_into: dict[int, waits.Wait] = {}  # The kernel may take them up again.
        self._short_writes: dict[int, Call] = {}  # The rest of each is about to be written.
        self._steps: defaultdict[int, deque[_Step]] = defaultdict(deque)  # For the next starts and ends of its calls.
        self._vdsos: dict[int, Vdso] = {}  # By process.

    def are_idle(self) -> bool:
        return self._idleness.is_idle(self._all, self._root.tid)

    def end_waits(self, now: int) -> int:
        """Returns how many were due."""
        due = [wait for wait in self.waits.values() if wait.deadline <= now and not wait.is_ended_by_us]
        for wait in due:
            wait.is_ended_by_us = True
            with contextlib.suppress(ProcessLookupError):
                wait.call.thread.interrupt()
        return len(due)

    # The reading of the time.

    def make_read_our_clock(self) -> None:
        """While they are idle. Each process loads one more filter, in place of the next call that it makes.

        The runner's own is spared that. It looks at thousands of files, and compares their times only with each other.
        """
        self.read_our_clock = True
        for thread in self.set_time():
            if thread.pid != self._root.tid:
                self._steps[thread.tid].append(self._load_filter)
                with contextlib.suppress(ProcessLookupError):
                    thread.interrupt()

    def set_time(self) -> list[Tracee]:
        """While they are idle. Returns one thread of each process."""
        table, done = self._dial.table(), {}
        for thread in self._all.values():
            with contextlib.suppress(OSError):  # It has exited, though others of its process may go on.
                if thread.pid not in done:
                    self._set_time_of(thread, table)
                    done[thread.pid] = thread
        return list(done.values())

    def _set_time_of(self, thread: Tracee, table: bytes) -> None:
        if thread.pid not in self._vdsos:
            self._vdsos[thread.pid] = Vdso(thread)
        self._vdsos[thread.pid].set_time(thread, table)

    def _load_filter(self, call: Call) -> None:
        self._vdsos[call.thread.pid].load_filter_in_place_of(call)
        self._steps[call.thread.tid].appendleft(lambda _: call.make_again(call.args))

    # Their stops.

    def on_status(self, tid: int, status: int) -> None:
        if not os.WIFSTOPPED(status):
            self._forget(tid)
            self.timers.forget(tid)
            return
        event, sent = status >> 16, os.WSTOPSIG(status)
        if event == _EXEC_EVENT:
            self._forget(tid)
        thread = self._all.get(tid) or self._all.setdefault(tid, Tracee(tid))
        try:
            self._on_stop(thread, event, sent)
        except PermissionError:
            self._board.has_missed_a_timer = True
        except OSError:
            pass  # It has been killed, or has given its call an argument that the kernel will refuse.
        with contextlib.suppress(ProcessLookupError):
            if event == _STOP_EVENT and sent != signal.SIGTRAP:
                thread.resume(STAY_SUSPENDED)
            else:
                how = TO_NEXT_CALL_STOP if self._steps[tid] else CONTINUE
                thread.resume(how, 0 if event or sent == _CALL_STOP else sent)

    def _on_stop(self, thread: Tracee, event: int, sent: int) -> None:
        if event == _FILTER_EVENT:
            self._on_call(Call(thread))
        elif sent == _CALL_STOP:
            self._steps[thread.tid].popleft()(Call(thread))
        elif event in _NEW_THREAD_EVENTS:
            self._all.setdefault(child := thread.new_child(), Tracee(child))
        elif event == _EXEC_EVENT:
            self._on_exec(thread)
        else:
            self._on_signal(thread, None if event else sent)

    def _on_exec(self, thread: Tracee) -> None:
        self._board.programs_started += 1
        if self._board.notes_programs and not self._board.is_over:
            self._link.note_program(read_proc(f"{thread.tid}/cmdline"))
        if not self.read_our_clock or self._board.is_over:
            return
        self._set_time_of(thread, self._dial.table())
        if thread.status(b"Seccomp_filters") == self._root.status(b"Seccomp_filters"):  # The runner has started it.
            self._steps[thread.tid] += (_nothing, self._load_filter)  # The first is for the end of the `exec`.

    def _on_call(self, call: Call) -> None:
        name = filters.names().get(call.number, "")
        if name in waits.KINDS:
            self._begin_wait(name, call)
        elif name in readings.OF_FILES:
            if not readings.is_of_a_lasting_file(name, call):
                self._steps[call.thread.tid].appendleft(
                    functools.partial(readings.correct_stamps, name, call, self._dial)
                )
        elif name in readings.OF_CLOCKS:
            readings.answer_from_clock(name, call, self._dial)
        elif name in timers.CALLS:
            self.timers.on_call(name, call)
        elif name == "setsockopt":
            self._idleness.sockets_have_timeouts = True

    def _begin_wait(self, name: str, call: Call) -> None:
        tid = call.thread.tid
        earlier, wait = self._broken_into.pop(tid, None), waits.wait_of(name, call, self._dial)
        if wait is None:
            return
        if earlier and earlier.is_taken_up_by(call):
            wait.deadline = earlier.deadline
        wait.begin()
        self.waits[tid] = wait
        self._steps[tid].appendleft(self._end_wait)

    def _end_wait(self, end: Call) -> None:
        wait = self.waits.pop(end.thread.tid)
        if not wait.end(end.result, self._dial.read()):
            self._broken_into[end.thread.tid] = wait

    def _forget(self, tid: int) -> None:
        if thread := self._all.pop(tid, None):
            thread.close()
        for by_thread in (self.waits, self._broken_into, self._short_writes, self._steps, self._vdsos):
            by_thread.pop(tid, None)

    # What only a tracer makes happen: a call is broken into by our own stop, or by a signal that the program ignores.

    def _on_signal(self, thread: Tracee, sent: int | None) -> None:
        """`sent` is None for a stop that is no signal's."""

        def is_handled() -> bool:
            return sent is not None and thread.has_handler(sent)

        if thread.tid in self._broken_into:
            if is_handled():
                del self._broken_into[thread.tid]
            return
        if write := self._short_writes.pop(thread.tid, None):  # A handler must find it as the kernel left it.
            write.end_as(write.result)
            for _ in range(2):
                self._steps[thread.tid].pop()
        if not CPU.shows_a_broken_call:
            return
        call = Call(thread)
        if call.result == -errno.EINTR and call.number in map(filters.number_of, _GIVE_EINTR):
            call.end_as(waits.RESTART_UNLESS_HANDLED)
        elif call.number in map(filters.number_of, _WRITES) and 0 < call.result < call.args[2] and not is_handled():
            self._write_the_rest(call)

    def _write_the_rest(self, call: Call) -> None:
        """If it was short for another reason, such as a full pipe that does not block, the rest just fails."""
        tid, (fd, address, size, *_), written = call.thread.tid, call.args, call.result

        def begins(_start: Call) -> None:
            del self._short_writes[tid]

        call.make_again([fd, address + written, size - written])
        self._short_writes[tid] = call
        self._steps[tid] += (begins, lambda end: call.end_as(written + max(0, end.result)))
