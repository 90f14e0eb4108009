"""The tap: an agent starts it as its MCP server. It starts the real one, passes every byte on, and reports to a FIFO.

Usage: python -m canary.engine.host.tap FIFO COMMAND...
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO

from canary.engine.core import listening

_LINE_BYTES_MAX = 32 << 20  # A longer line is passed on in pieces, and not read.
_LEAVE_S = 2.0


def _tell(fifo: str, reports: bytes) -> None:
    """With the engine gone there is nobody to tell, and the agent's server must work on."""
    if reports:
        with contextlib.suppress(OSError), open(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
            os.set_blocking(pipe.fileno(), True)
            pipe.write(reports)


def _pass_on(source: IO[bytes], target: IO[bytes], hear: Callable[[bytes], object]) -> None:
    """Heard first, so that the engine knows of a reply before the agent can have ended on it."""
    with contextlib.suppress(OSError):
        while line := source.readline(_LINE_BYTES_MAX):
            hear(line)
            target.write(line)
            target.flush()


def main(fifo: str, *command: str) -> int:
    observer, let_go, last_words = listening.McpObserver(), threading.Event(), [b""]
    try:
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        _tell(fifo, listening.failure(f"cannot start {os.path.basename(command[0])}: {error.strerror}"))
        return 127
    stdin, stdout, stderr = server.stdin, server.stdout, server.stderr
    assert stdin
    assert stdout
    assert stderr

    def ended(how: str | None) -> None:
        _tell(fifo, observer.ended(how, last_words[0].decode(errors="replace").strip()))

    def give_up(*_: object) -> None:
        if not let_go.is_set():
            let_go.set()
            ended(None)

    def stop(number: int, _: object) -> None:
        give_up()
        server.send_signal(number)

    def from_agent() -> None:
        with contextlib.suppress(OSError), open(0, "rb") as requests:
            _pass_on(requests, stdin, observer.from_agent)
            while requests.read1():  # A broken pipe is the server's doing, and its exit will say why.
                pass
        if server.poll() is None:
            give_up()
        with contextlib.suppress(OSError):
            stdin.close()

    def remember(line: bytes) -> None:
        last_words[0] = line if line.strip() else last_words[0]

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    outputs = [
        threading.Thread(target=_pass_on, args=(stderr, sys.stderr.buffer, remember)),
        threading.Thread(
            target=_pass_on, args=(stdout, sys.stdout.buffer, lambda line: _tell(fifo, observer.from_server(line)))
        ),
    ]
    for thread in (*outputs, threading.Thread(target=from_agent)):
        thread.start()
    code = server.wait()
    for thread in outputs:  # A child of the server's may hold its pipes for ever.
        thread.join(_LEAVE_S)
    if not let_go.is_set():
        ended(f"it exited {code}" if code >= 0 else f"it died of signal {-code}")
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # A thread may still wait on a pipe.
