"""A helper process that forks for each job, and so can serve many at once for the price of one start-up.

A case needs a process of its own: it enters namespaces, adopts orphans, and must clean up even when the
canary is killed. Forking the caller is unsafe, since it has threads, and a new interpreter would pay for its imports
in every case. The helper has one thread, has imported everything, and sits in its own session, out of reach of Ctrl-C.

    caller ─▶ helper ─▶ a supervisor for each job ─▶ the job's process

The helper's stdin is a socket, over which the caller hands it a new connection for each job. When the caller closes a
connection, its supervisor cleans up and goes. When it closes the helper's stdin, they all do.
"""

import contextlib
import gc
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from canary.errors import Hindered
from canary.findings.box import Box
from canary.runner.box.machine_limits import limit_behind
from canary.runner.processes import isolation
from canary.runner.processes.interpreter import python_command
from canary.runner.workspace.scratch import make_scratch, remove_scratch

_KEEP_WAITING_POLL_S = 0.2
_OPEN_FILES = 1024  # The usual limit on Linux, and as many as `select` can watch. On macOS it is 256.
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
REPLIED, CRASHED, HINDERED = b"+", b"-", b"!"

_NO_REPLY = "the helper process ended without a reply"


class HelperCrashed(Exception):
    """A bug of the canary's own."""


class Job(ABC):
    """The helper makes it before it forks, so what that puts into caches is there for every later job too."""

    box: Box  # What its process is put into.
    fork: Callable[[], None] | None = None  # See `isolation.enter`.

    def begin(self, scratch: Path) -> None:
        """In the supervisor. `scratch` is an empty folder, which is removed afterwards."""
        self.scratch = scratch

    @abstractmethod
    def run(self) -> bytes:
        """In the job's own process. Gives the reply."""

    def wait(self, fds: list[int]) -> list[int]:
        """In the supervisor, until one of `fds` can be read. Gives those, or none to have the job killed."""
        return select.select(fds, [], [])[0]

    def end(self, reply: bytes, stops: list[int]) -> bytes:
        """In the supervisor, once all that the job started is gone. It must not wait once one of `stops` can be read.

        Each reply, this one too, begins with the mark of its kind.
        """
        return reply


class Answer(NamedTuple):
    reply: bytes
    cpu_s: float  # Of the job's process and all that it started.


class _Lifeline(NamedTuple):
    """A pipe by which each supervisor learns that the helper has ended, also if it was killed."""

    supervisors_end: int
    helpers_end: int


def _allow_enough_open_files() -> None:
    """Each job that runs holds a socket, and so does each stub in a case."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class ForkServer:
    """The caller's end, which any number of threads may use at once. Jobs and replies are single lines."""

    def __init__(self, module: str) -> None:
        _allow_enough_open_files()
        self._module = module
        self._lock = threading.RLock()
        self._helper: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def call(self, job: bytes, keep_waiting: Callable[[], bool] = lambda: True) -> Answer:
        """However it ends, all that the job started is gone by then."""
        with self._connect() as connection, connection.makefile("rb") as replies:
            try:
                connection.sendall(job + b"\n")
                while not select.select([connection], [], [], _KEEP_WAITING_POLL_S)[0]:
                    if not keep_waiting():
                        raise KeyboardInterrupt
                reply, cpu_s = replies.readline(), replies.readline()
            except ConnectionError:
                raise HelperCrashed(_NO_REPLY) from None
            finally:
                with contextlib.suppress(OSError):  # The supervisor has gone already.
                    connection.shutdown(socket.SHUT_WR)
                    replies.read()
        if reply.startswith(HINDERED):
            raise Hindered(reply[1:].decode("unicode_escape").strip())
        if not (reply.startswith(REPLIED) and cpu_s):
            raise HelperCrashed(reply[1:].decode("unicode_escape") or _NO_REPLY)
        return Answer(reply[1:], float(cpu_s))

    def _connect(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            try:
                self._hand_over(theirs)
            except BaseException:
                ours.close()
                self.close()
                raise
        return ours

    def _hand_over(self, connection: socket.socket) -> None:
        if self._helper is None:
            control, stdin = socket.socketpair()
            with stdin:
                argv = python_command("-P", "-m", self._module)
                process = subprocess.Popen(
                    argv, stdin=stdin.fileno(), stdout=subprocess.DEVNULL, start_new_session=True
                )
            self._helper = process, control
        _, control = self._helper
        with contextlib.suppress(ConnectionError):
            socket.send_fds(control, [b"?"], [connection.fileno()])
            if control.recv(1):  # macOS loses a socket that its sender closes before it has been received.
                return
        raise HelperCrashed(_NO_REPLY)

    def close(self) -> None:
        """Returns once the helper, and all that it started, is gone."""
        with self._lock:
            if self._helper:
                (process, control), self._helper = self._helper, None
                control.close()
                process.wait()


def serve(job_of: Callable[[bytes], Job]) -> None:
    """The helper's end."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: sys.exit(1))
    isolation.adopt_orphans()
    gc.freeze()  # A collection in a child would touch, and so copy, every page that it shares with us.
    lifeline = _Lifeline(*os.pipe())
    supervisors: list[int] = []
    try:
        while connection := _next_connection():
            with connection, connection.makefile("rb") as lines:
                if (line := lines.readline()).endswith(b"\n"):
                    try:
                        job = job_of(line)
                        with _stop_signals_blocked():
                            supervisors.append(_start_supervisor(job, connection, lifeline))
                    except Exception as error:
                        _send(connection, _reply_to(error))
            supervisors = [pid for pid in supervisors if os.waitpid(pid, os.WNOHANG)[0] == 0]
    finally:
        with _stop_signals_blocked():
            os.close(lifeline.helpers_end)
            for pid in supervisors:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(pid, 0)
            isolation.kill_descendants()  # What a supervisor that was killed has left to us.


def hindered(message: str) -> bytes:
    return HINDERED + message.encode("unicode_escape")


def _reply_to(error: Exception) -> bytes:
    if isinstance(error, Hindered):
        return hindered(error.message)
    if limit := limit_behind(error):
        return hindered(limit)
    return CRASHED + "".join(traceback.format_exception(error)).encode("unicode_escape")


def _send(caller: socket.socket, reply: bytes) -> None:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    with contextlib.suppress(ConnectionError):  # The caller has gone.
        caller.sendall(b"%b\n%f\n" % (reply, used.ru_utime + used.ru_stime))


@contextlib.contextmanager
def _stop_signals_blocked() -> Iterator[None]:
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


def _next_connection() -> socket.socket | None:
    """None once the caller has closed our stdin."""
    with contextlib.suppress(ConnectionError), socket.socket(fileno=os.dup(sys.stdin.fileno())) as control:
        _, fds, _, _ = socket.recv_fds(control, 1, 1)
        if fds:
            control.sendall(b"!")
            return socket.socket(fileno=fds[0])
    return None


def _start_supervisor(job: Job, caller: socket.socket, lifeline: _Lifeline) -> int:
    """The supervisor keeps the stop signals blocked, so that none can cut its cleaning up short."""
    if pid := os.fork():
        return pid
    try:
        os.close(lifeline.helpers_end)
        with open(os.devnull, "rb") as nothing:  # The caller must notice if the helper dies, so we let go of its stdin.
            os.dup2(nothing.fileno(), sys.stdin.fileno())
        os.setpgid(0, 0)  # Where orphans are searched for, those of another job must not be in our group.
        _send(caller, _supervise(job, [caller.fileno(), lifeline.supervisors_end]))
    except Exception as error:
        _send(caller, _reply_to(error))
    finally:
        os._exit(0)


def _supervise(job: Job, stops: list[int]) -> bytes:
    """Gives up as soon as one of `stops` is closed. Nothing is written to them, so then they can be read."""
    scratch = make_scratch()
    try:
        isolation.adopt_orphans(str(scratch))
        job.begin(scratch)
        try:
            reply = _run_in_child(job, stops)
        except Exception as error:
            reply = _reply_to(error)
        isolation.kill_descendants()
        return job.end(reply, stops)
    finally:
        remove_scratch(scratch)


def _run_and_tidy_up(job: Job) -> bytes:
    isolation.adopt_orphans(str(job.scratch))
    try:
        return job.run()
    finally:  # The supervisor does so too. But where orphans are searched for, we know more of them than it does.
        isolation.kill_descendants()


def _run_in_child(job: Job, stops: list[int]) -> bytes:
    read_end, write_end = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
            for fd in stops:
                os.close(fd)
            try:
                isolation.enter(job.box, job.fork)
                reply = REPLIED + _run_and_tidy_up(job)
            except Exception as error:
                reply = _reply_to(error)
            with open(write_end, "wb") as pipe:
                pipe.write(reply)
        finally:
            os._exit(0)
    os.close(write_end)
    with open(read_end, "rb") as pipe:
        if job.wait([*stops, read_end]) != [read_end]:
            return CRASHED + b"the helper process was stopped"
        reply = pipe.read()
    os.waitpid(pid, 0)
    return reply or CRASHED + b"the case's process was killed"
