"""A helper process that forks once for each case.

A case needs a process of its own: it enters a network namespace, adopts orphans, and must clean up even when the
canary is killed. Forking the caller is unsafe, since pytest's workers have threads, and a new interpreter would pay
for its imports in every case. The helper has one thread, has imported everything, and sits in its own session, out of
reach of Ctrl-C. Its stdin is its lifeline: when that closes, it cleans up and goes.
"""

import contextlib
import gc
import os
import select
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from canary.runner import isolation
from canary.runner.interpreter import python_command
from canary.runner.scratch import make_scratch, remove_scratch

# Called in the child with the job, an empty folder that is removed afterwards, and whether it is isolated.
Handler = Callable[[bytes, Path, bool], bytes]

_KEEP_WAITING_POLL_S = 0.2


class HelperCrashed(Exception):
    """A bug of the canary's own."""


class ForkServer:
    """The caller's end. Jobs and replies are single lines."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, job: bytes, keep_waiting: Callable[[], bool] = lambda: True) -> bytes:
        if self._process is None:
            argv = python_command("-P", "-m", self._module)
            self._process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        assert self._process.stdin
        assert self._process.stdout
        try:
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.write(job + b"\n")
                self._process.stdin.flush()
            while not select.select([self._process.stdout], [], [], _KEEP_WAITING_POLL_S)[0]:
                if not keep_waiting():
                    raise KeyboardInterrupt
            reply: bytes = self._process.stdout.readline()
            if not reply.startswith(b"+"):
                raise HelperCrashed(reply[1:].decode("unicode_escape") or "the helper process ended without a reply")
        except BaseException:
            self.close()
            raise
        return reply[1:]

    def close(self) -> None:
        """Returns once the helper, and all that it started, is gone."""
        if process := self._process:
            self._process = None
            for pipe in (process.stdin, process.stdout):
                with contextlib.suppress(BrokenPipeError):
                    assert pipe
                    pipe.close()
            process.wait()


def serve(handler: Handler, prepare: Callable[[bytes], None] = lambda _: None) -> None:
    """The helper's end. `prepare` sees each job before the fork, to fill caches that later forks inherit."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    isolation.adopt_orphans()
    isolate = isolation.can_isolate()
    gc.freeze()  # A collection in a child would touch, and so copy, every page that it shares with us.
    with contextlib.suppress(BrokenPipeError), open(1, "wb", closefd=False) as replies:
        while (job := sys.stdin.buffer.readline()).endswith(b"\n"):
            prepare(job)
            scratch = make_scratch()
            try:
                reply = _fork(handler, job, scratch, isolate)
            finally:
                signal.pthread_sigmask(signal.SIG_BLOCK, stops := {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
                isolation.kill_descendants(str(scratch))
                remove_scratch(scratch)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)
            replies.write(reply + b"\n")
            replies.flush()


def _fork(handler: Handler, job: bytes, scratch: Path, isolate: bool) -> bytes:
    read_end, write_end = os.pipe()
    if os.fork() == 0:
        try:
            try:
                if isolate:
                    isolation.enter_loopback_only()
                isolation.adopt_orphans()
                reply = b"+" + handler(job, scratch, isolate)
            except Exception:
                reply = b"-" + traceback.format_exc().encode("unicode_escape")
            with open(write_end, "wb") as pipe:
                pipe.write(reply)
        finally:
            os._exit(0)
    os.close(write_end)
    with open(read_end, "rb") as pipe:
        if 0 in select.select([0, read_end], [], [])[0]:  # No job comes while one runs, so the lifeline has closed.
            sys.exit(1)
        return pipe.read() or b"-the case's process was killed"
