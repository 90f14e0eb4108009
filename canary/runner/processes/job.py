"""Starts a command as a shell starts a job: in a process group of its own, in a session that another process leads.

When a session's leader exits, its terminal sends SIGHUP to the foreground group. If the harness were the leader, its
exit would kill a logger of its own that is a moment behind. So a fork of ours leads, and stays until the case ends.
"""

import contextlib
import fcntl
import gc
import os
import signal
import subprocess
import termios
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from canary.errors import CannotJudge

# A shell ignores these, and gives each of its jobs their default actions.
_SHELL_IGNORES = (
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGTSTP,
    signal.SIGTTIN,
    signal.SIGTTOU,
)
_FIRST_FREE_FD = 3
_LEADERS: list[Connection] = []  # A leader exits when its link closes, so each is kept open, even past a restart.


class ShellJob:
    """What we need of `subprocess.Popen`, for a process that is the leader's child and not ours.

    The leader tells us two things: the job's pid, or why it did not start; and later its exit code.
    """

    def __init__(self, argv: list[str], cwd: Path, env: dict[str, str], output: int) -> None:
        """If `output` is a terminal, it is also the job's stdin, and the session's controlling terminal."""
        self.returncode: int | None = None
        self._leader, to_runner = Pipe()
        if os.fork() == 0:  # Safe here: a case's process has one thread.
            try:
                _lead(argv, cwd, env, output, to_runner)
            finally:
                os._exit(0)
        to_runner.close()
        _LEADERS.append(self._leader)
        started = self._receive()
        if isinstance(started, str):
            raise CannotJudge(f"the harness did not start: {argv[0]}: {started}")
        self.pid = started

    def fileno(self) -> int:
        """It can be read once the job has exited."""
        return self._leader.fileno()

    def poll(self) -> int | None:
        if self.returncode is None and self._leader.poll():
            self.returncode = int(self._receive())
        return self.returncode

    def send_signal(self, number: int) -> None:
        if self.poll() is None:  # Afterwards, the pid may be another process's.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def _receive(self) -> int | str:
        try:
            message: int | str = self._leader.recv()
        except EOFError:
            raise CannotJudge("the process that started the harness was killed, so its exit code is lost") from None
        return message


def _lead(argv: list[str], cwd: Path, env: dict[str, str], output: int, runner: Connection) -> None:
    gc.disable()  # A collection could close one of the runner's files, whose number is by then in other use.
    _close_all_but(output, runner.fileno())
    os.setsid()
    try:
        process = _start(argv, cwd, env, output)
    except OSError as error:
        runner.send(error.strerror or str(error))
        return
    _set_signals(signal.SIG_IGN)
    # While we hold the output, the runner cannot see its end. But at the last close of a terminal, macOS drops what
    # is still unread. So we hold a terminal until the job has exited, and the runner has read all that it printed.
    is_terminal = os.isatty(output)
    if not is_terminal:
        os.close(output)
    runner.send(process.pid)
    runner.send(process.wait())
    if is_terminal:
        with contextlib.suppress(termios.error):  # The runner has closed its end.
            termios.tcdrain(output)
        os.close(output)
    runner.poll(None)  # Nothing ever comes, so this lasts until the runner is gone.


def _start(argv: list[str], cwd: Path, env: dict[str, str], output: int) -> subprocess.Popen[bytes]:
    is_terminal = os.isatty(output)
    if is_terminal:
        fcntl.ioctl(output, termios.TIOCSCTTY, 0)
    _set_signals(signal.SIG_IGN if is_terminal else signal.SIG_DFL)

    def enter_foreground() -> None:
        os.tcsetpgrp(0, os.getpid())  # While SIGTTOU is still ignored, or this would suspend us.
        _set_signals(signal.SIG_DFL)

    return subprocess.Popen(
        argv,
        cwd=cwd,
        env=env,
        stdin=output if is_terminal else subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        process_group=0,
        preexec_fn=enter_foreground if is_terminal else None,  # With one, Python must copy this whole process.
    )


def _set_signals(action: signal.Handlers) -> None:
    for number in _SHELL_IGNORES:
        signal.signal(number, action)


def _close_all_but(*kept: int) -> None:
    """Whoever waits for the runner to close a pipe or a socket must not wait for us too."""
    for fd in map(int, os.listdir("/dev/fd")):
        if fd >= _FIRST_FREE_FD and fd not in kept:
            with contextlib.suppress(OSError):  # The listing's own is closed already.
                os.close(fd)
