"""The harness's process, on a pty or on a pipe, read through pexpect."""

import codecs
import contextlib
import fcntl
import os
import select
import signal
import struct
import termios
from pathlib import Path

import pexpect
from pexpect.fdpexpect import fdspawn

from canary.runner.processes.job import ShellJob
from canary.runner.terminal.echo import EchoFilter
from canary.runner.terminal.emulator import COLUMNS, ROWS
from canary.spec import Io
from canary.spec.scenario import Act

# On macOS, `poll` fails on a terminal. On Linux, each `select` would stop for the keeper of the case's time.
_USES_POLL = hasattr(select, "epoll")
_READ_BYTES = 1 << 16
_READS_MAX = 64  # In one go, so that a harness that never stops printing cannot starve the stubs.


class HarnessProcess:
    def __init__(self, argv: list[str], cwd: Path, env: dict[str, str], io: Io) -> None:
        self.fd, theirs = os.openpty() if io == "pty" else os.pipe()
        if io == "pty":
            fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
            os.set_blocking(self.fd, False)  # A harness that never reads our answers must not hold us up.
        try:
            self.process = ShellJob(argv, cwd, env, theirs)
        finally:
            os.close(theirs)
        self.closed = False
        self._io = io
        self._spawn: fdspawn[bytes] = fdspawn(self.fd, use_poll=_USES_POLL)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._echo = EchoFilter()

    def interrupt(self, act: Act) -> None:
        """Ctrl-C reaches the whole foreground group, as from a keyboard. A signal goes to the harness's pid alone."""
        if act != "ctrl-c":
            self.process.send_signal(signal.Signals[act.upper()])
        elif self._io == "pty":
            modes = termios.tcgetattr(self.fd)  # The echo of the key is not the harness's, nor is output that it drops.
            modes[3] = modes[3] & ~termios.ECHO | termios.NOFLSH
            termios.tcsetattr(self.fd, termios.TCSANOW, modes)
            self.type_keys("\x03")
        else:
            # macOS refuses a signal to a group in which only zombies are left.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGINT)

    def close_output(self) -> None:
        """As `| head` does once it has had enough."""
        os.close(self.fd)
        self.closed = True

    def answer(self, answers: list[str]) -> None:
        """Send a terminal's answers to the harness's queries. On a pipe, there is no terminal to give any."""
        if answers and self._io == "pty":
            self._echo.expect(answers)
            self.type_keys("".join(answers))

    def type_keys(self, text: str) -> None:
        with contextlib.suppress(OSError):  # Its input is full, or it has closed the terminal.
            self._spawn.send(text.encode())

    def read(self) -> str:
        """What has arrived, without waiting."""
        chunks: list[bytes] = []
        try:
            while not self.closed and len(chunks) < _READS_MAX:
                chunks.append(self._spawn.read_nonblocking(_READ_BYTES, timeout=0))
        except (pexpect.TIMEOUT, BlockingIOError):
            pass
        except pexpect.EOF:
            self.closed = True
        text = self._decoder.decode(b"".join(chunks), self.closed)
        return self._echo.removed_from(text, more_may_come=bool(chunks) and not self.closed)
