"""The engine's process, on a pty or on a pipe, read through pexpect."""

import codecs
import contextlib
import fcntl
import os
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pexpect
from pexpect.fdpexpect import fdspawn

from canary.model.case import Io
from canary.model.errors import CannotJudge
from canary.model.scenario import Act
from canary.runner.workspace import COLUMNS, ROWS

_READ_BYTES = 1 << 16
_READS_MAX = 64  # In one go, so that an engine that never stops printing cannot starve the stubs.


class EngineProcess:
    def __init__(self, argv: list[str], cwd: Path, env: dict[str, str], io: Io) -> None:
        self.fd, theirs = os.openpty() if io == "pty" else os.pipe()
        if io == "pty":
            fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))

        def as_from_a_shell() -> None:
            for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            if io == "pty":
                fcntl.ioctl(0, termios.TIOCSCTTY, 0)

        try:
            self.process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=theirs if io == "pty" else subprocess.DEVNULL,
                stdout=theirs,
                stderr=theirs,
                start_new_session=True,
                preexec_fn=as_from_a_shell,  # Safe here: a case's process has one thread.
            )
        except OSError as error:
            raise CannotJudge(f"the engine did not start: {argv[0]}: {error.strerror}") from None
        finally:
            os.close(theirs)
        self.closed = False
        self._io = io
        self._spawn: fdspawn[bytes] = fdspawn(self.fd, use_poll=True)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def interrupt(self, act: Act) -> None:
        """Ctrl-C reaches the whole foreground group, as from a keyboard. A signal goes to the engine's pid alone."""
        if act != "ctrl-c":
            self.process.send_signal(signal.Signals[act.upper()])
        elif self._io == "pty":
            modes = termios.tcgetattr(self.fd)  # The echo of the key is not the engine's, nor is output that it drops.
            modes[3] = modes[3] & ~termios.ECHO | termios.NOFLSH
            termios.tcsetattr(self.fd, termios.TCSANOW, modes)
            self._spawn.send(b"\x03")
        else:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGINT)

    def read(self) -> str:
        """What has arrived, without waiting."""
        chunks: list[bytes] = []
        try:
            while not self.closed and len(chunks) < _READS_MAX:
                chunks.append(self._spawn.read_nonblocking(_READ_BYTES, timeout=0))
        except pexpect.TIMEOUT:
            pass
        except pexpect.EOF:
            self.closed = True
        return self._decoder.decode(b"".join(chunks), self.closed)
