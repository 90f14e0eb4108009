"""The tap: an agent starts it as its MCP server. It starts the real one, passes every byte on, and reports to a FIFO.

Usage: python -m canary.runplan.host.tap FIFO COMMAND...
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO

from canary.runplan.core.agents import listening

_LINE_BYTES_MAX = 32 << 20  # A longer line is passed on in pieces, and not read.
_LEAVE_S = 2.0
_EXIT_NOT_FOUND, _SIGNAL_EXIT_BASE = 127, 128  # We exit as a shell in our place would.
_TELLING = threading.RLock()  # A long write is not atomic, and on macOS one of over 512 bytes is long.


def _tell(fifo: str, reports: bytes) -> None:
    """With runplan gone there is nobody to tell, and the agent's server must work on."""
    if reports:
        with _TELLING, contextlib.suppress(OSError), open(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
            os.set_blocking(pipe.fileno(), True)
            pipe.write(reports)


def _pass_on(source: IO[bytes], target: IO[bytes], hear: Callable[[bytes], object]) -> None:
    """Heard first, so that runplan knows of a reply before the agent can have ended on it."""
    with contextlib.suppress(OSError):
        while line := source.readline(_LINE_BYTES_MAX):
            hear(line)
            target.write(line)
            target.flush()


class _Tap:
    """A server that has started, and the threads that carry its three streams."""

    def __init__(self, fifo: str, server: subprocess.Popen[bytes]) -> None:
        self._fifo = fifo
        self._server = server
        self._observer = listening.McpObserver()
        self._agent_let_go = threading.Event()
        self._last_stderr_line = b""

    def run(self) -> int:
        server = self._server
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        outputs = [
            threading.Thread(target=_pass_on, args=(server.stderr, sys.stderr.buffer, self._on_stderr)),
            threading.Thread(target=_pass_on, args=(server.stdout, sys.stdout.buffer, self._on_stdout)),
        ]
        for thread in (*outputs, threading.Thread(target=self._pass_on_requests)):
            thread.start()
        code = server.wait()
        for thread in outputs:  # A child of the server's may hold its pipes for ever.
            thread.join(_LEAVE_S)
        if not self._agent_let_go.is_set():
            self._report_end(f"it exited {code}" if code >= 0 else f"it died of signal {-code}")
        return code if code >= 0 else _SIGNAL_EXIT_BASE - code

    def _pass_on_requests(self) -> None:
        stdin = self._server.stdin
        assert stdin
        with contextlib.suppress(OSError), open(0, "rb") as requests:
            _pass_on(requests, stdin, self._on_request)
            while requests.read1():  # A broken pipe is the server's doing, and its exit will say why.
                pass
        if self._server.poll() is None:
            self._on_agent_letting_go()
        with contextlib.suppress(OSError):
            stdin.close()

    def _on_request(self, line: bytes) -> None:
        _tell(self._fifo, self._observer.from_agent(line))

    def _on_stdout(self, line: bytes) -> None:
        _tell(self._fifo, self._observer.from_server(line))

    def _on_stderr(self, line: bytes) -> None:
        if line.strip():
            self._last_stderr_line = line

    def _on_signal(self, number: int, _: object) -> None:
        self._on_agent_letting_go()
        self._server.send_signal(number)

    def _on_agent_letting_go(self) -> None:
        if not self._agent_let_go.is_set():
            self._agent_let_go.set()
            self._report_end(None)

    def _report_end(self, how: str | None) -> None:
        _tell(self._fifo, self._observer.ended(how, self._last_stderr_line.decode(errors="replace").strip()))


def main(fifo: str, *command: str) -> int:
    try:
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        _tell(fifo, listening.failure(f"cannot start {os.path.basename(command[0])}: {error.strerror}"))
        return _EXIT_NOT_FOUND
    return _Tap(fifo, server).run()


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # A thread may still wait on a pipe.
