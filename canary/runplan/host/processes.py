"""Agents and verify commands as real processes: their pipes, and their end with all that they started."""

import contextlib
import os
import selectors
import signal
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO

from canary.runplan.core.messages import Exited, Input, Output, Spawn, Spawned, Stream, Tapped
from canary.runplan.host import leftovers

TERM_GRACE_S = 2.0
_READ_BYTES = 1 << 16
_READS_AFTER_EXIT_MAX = 64  # More than the pipes hold; bounded, in case a survivor keeps writing.
_REPORT_BYTES_MAX = 64 << 20
# The default on macOS is kqueue. It tells of a write to a FIFO only once the write is over, and one of more than 8 KB
# is not over until we read. So a tap with a long report, and its agent, would wait for ever.
_SelectorForFifos = getattr(selectors, "EpollSelector", selectors.SelectSelector)

_unfinished: set["Child"] = set()  # Those that may still have left something running.

# An agent that inherits the first takes itself for nested and refuses to start. The others would point its git
# at the user's checkout, and are set when runplan is started from a hook.
_NOT_PASSED_ON = ("CLAUDECODE", "GIT_DIR", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY")


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _NOT_PASSED_ON}


class _Taps:
    """The FIFOs on which an attempt's MCP taps report. Nothing that passes through one is on disk."""

    def __init__(self, spawn: Spawn, post: Callable[[Input], None]) -> None:
        self.servers: dict[int, tuple[str, bytearray]] = {}
        self._spawn = spawn
        self._post = post
        for server, path in spawn.taps.items():
            Path(path).unlink(missing_ok=True)
            os.mkfifo(path, 0o600)
            self.servers[os.open(path, os.O_RDWR)] = server, bytearray()  # As a writer too, or it would end at once.

    def read(self, fd: int) -> None:
        server, held = self.servers[fd]
        *ends, rest = os.read(fd, _READ_BYTES).split(b"\n")
        for end in ends:
            self._post(Tapped(self._spawn.task_id, server, bytes(held + end)))
            held.clear()
        if len(held) < _REPORT_BYTES_MAX:
            held += rest

    def close(self) -> None:
        for fd, path in zip(self.servers, self._spawn.taps.values(), strict=True):
            os.close(fd)
            Path(path).unlink(missing_ok=True)


class Child:
    """One process in a session of its own, so that it has no terminal to touch and one group to end."""

    def __init__(self, spawn: Spawn, cwd: Path, variables: dict[str, str], post: Callable[[Input], None]) -> None:
        self._spawn = spawn
        self._run_id = spawn.env["RUNPLAN_RUN_ID"]
        self._cwd = cwd
        self._post = post
        self._process: subprocess.Popen[bytes] | None = None
        self._taps = _Taps(spawn, post)
        try:
            with leftovers.starting(self._run_id, spawn.task_id):
                self._process = subprocess.Popen(
                    spawn.argv,
                    cwd=cwd,
                    env={**environment(), "PWD": str(cwd), **variables, **spawn.env},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE if spawn.kind == "agent" else subprocess.STDOUT,
                    start_new_session=True,
                    bufsize=0,
                )
        except OSError as error:
            self._taps.close()
            post(Exited(spawn.task_id, None, f"cannot start {spawn.argv[0]}: {error.strerror}: {error.filename}"))
            return
        _unfinished.add(self)
        post(Spawned(spawn.task_id, self._process.pid))
        threading.Thread(target=self._pump, args=(self._process,), daemon=True).start()

    def stop(self) -> None:
        self._signal(signal.SIGTERM)
        timer = threading.Timer(TERM_GRACE_S, self._signal, (signal.SIGKILL,))
        timer.daemon = True
        timer.start()

    def kill_what_it_left(self) -> None:
        assert self._process
        leftovers.kill_those_of_task(self._run_id, self._spawn.task_id, self._cwd, session=self._process.pid)

    def _signal(self, number: int) -> None:
        if self._process and self._process.returncode is None:
            leftovers.signal_group(self._process.pid, number)

    def _pump(self, process: subprocess.Popen[bytes]) -> None:
        """Ends with the process, not with its pipes: a child that it left may hold those for ever."""
        ended, tell = os.pipe()
        threading.Thread(target=self._reap, args=(process, tell), daemon=True).start()
        with _SelectorForFifos() if self._taps.servers else selectors.DefaultSelector() as selector:
            selector.register(ended, selectors.EVENT_READ)
            self._register_pipes(selector, process)
            self._move_bytes(selector, process, ended)
        for pipe in (process.stdin, process.stdout, process.stderr):
            if pipe:
                pipe.close()
        os.close(ended)
        self._taps.close()
        self._post(Exited(self._spawn.task_id, process.returncode))

    def _register_pipes(self, selector: selectors.BaseSelector, process: subprocess.Popen[bytes]) -> None:
        """The key of an output pipe has the stream's name as its data."""
        assert process.stdin
        selector.register(process.stdin, selectors.EVENT_WRITE)
        os.set_blocking(process.stdin.fileno(), False)
        pipes: dict[Stream, IO[bytes] | None] = {"stdout": process.stdout, "stderr": process.stderr}
        for stream, pipe in pipes.items():
            if pipe:
                selector.register(pipe, selectors.EVENT_READ, stream)
        for fd in self._taps.servers:
            selector.register(fd, selectors.EVENT_READ)

    def _move_bytes(self, selector: selectors.BaseSelector, process: subprocess.Popen[bytes], ended: int) -> None:
        """Write the prompt and post the output, until `ended` is readable and the pipes have nothing more."""
        assert process.stdin
        prompt = memoryview(self._spawn.stdin.encode())
        last_reads = _READS_AFTER_EXIT_MAX
        while last_reads:
            keys = [key for key, _ in selector.select()]
            if any(key.fd == ended for key in keys):
                last_reads = last_reads - 1 if len(keys) > 1 else 0
            for key in keys:
                if key.fd in self._taps.servers:
                    self._taps.read(key.fd)
                elif key.data and (data := os.read(key.fd, _READ_BYTES)):
                    self._post(Output(self._spawn.task_id, key.data, data))
                elif key.data:
                    selector.unregister(key.fd)
                elif key.fd != ended and not (prompt := _send(key.fd, prompt)):
                    selector.unregister(key.fd)
                    process.stdin.close()

    def _reap(self, process: subprocess.Popen[bytes], tell: int) -> None:
        try:
            process.wait()
            leftovers.signal_group(process.pid, signal.SIGKILL)
            with contextlib.suppress(ChildProcessError):
                while True:  # Those of its group that we adopted.
                    os.waitpid(-process.pid, 0)
            self.kill_what_it_left()
        finally:
            _unfinished.discard(self)
            os.close(tell)


def _send(fd: int, data: memoryview) -> memoryview:
    try:
        return data[os.write(fd, data[:_READ_BYTES]) :]
    except BlockingIOError:
        return data
    except BrokenPipeError:  # It left without reading; its exit will say why.
        return data[:0]


def end_all() -> None:
    for child in list(_unfinished):  # Where we adopt no orphans, what an agent has left is no descendant of ours.
        child.kill_what_it_left()
    leftovers.kill_descendants()
