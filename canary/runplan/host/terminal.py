"""Prints what the display policy decides, at once. Output that nobody reads any more harms nothing."""

import errno
import io
import os
import sys
from typing import Any, BinaryIO, TextIO

from canary.runplan.core.records.events import Event
from canary.runplan.core.views.display import Display, Shown

_COLOURS = {"detail": "2", "good": "32", "warn": "33", "error": "1;31"}
_STDIN, _STDOUT, _STDERR = 0, 1, 2

# A pipe or a socket with no reader, a terminal that has gone, and a stream that is not open for writing.
_NO_READER = (errno.EPIPE, errno.ECONNRESET, errno.EIO, errno.EBADF)
_NO_READER_ON_MACOS = (errno.ENOTCONN, errno.EPROTOTYPE, errno.ENXIO)  # A socket that is closing; a revoked terminal.


def tolerate_closed_streams() -> None:
    """Call this first. A command then keeps its exit code and prints no error, wherever its output goes."""
    for fd in (_STDIN, _STDOUT, _STDERR):
        try:
            os.fstat(fd)
        except OSError:  # The next file to be opened, such as the journal, would get this number and its output.
            _point_at_null(fd)
    # A stream that a caller has put in place is the caller's.
    if sys.stdout is sys.__stdout__:
        sys.stdout = _tolerant(_STDOUT)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _tolerant(_STDERR)


class _TolerantFile(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _NO_READER + _NO_READER_ON_MACOS:  # On a full disk, somebody does miss the output.
                raise
            return len(data)


def _tolerant(fd: int) -> TextIO:
    file = io.BufferedWriter(_TolerantFile(fd, "w", closefd=False))
    return io.TextIOWrapper(file, "utf-8", "backslashreplace", line_buffering=fd == _STDERR or file.isatty())


def _point_at_null(fd: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    if null == fd:
        os.set_inheritable(fd, True)
    else:
        os.dup2(null, fd)
        os.close(null)


class Terminal:
    def __init__(self, stream: BinaryIO, verbose: bool) -> None:
        self.stream = stream
        self._display = Display(verbose)
        self._colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def offer(self, record: Event) -> None:
        for shown in self._display.offer(record):
            self._show(shown)

    def _show(self, shown: Shown) -> None:
        first, *rest = shown.lines
        if self._colour and shown.level in _COLOURS:
            first = f"\x1b[{_COLOURS[shown.level]}m{first}\x1b[0m"
        # No trouble with the screen may end the run: the journal has it all.
        try:
            self.write("\n".join([first, *rest, ""]).encode())
        except BlockingIOError:  # The reader is only slow, and may take the next line.
            pass
        except OSError:  # Python would try the unwritten text again at exit, complain, and exit 120.
            _point_at_null(self.stream.fileno())

    def write(self, data: bytes) -> None:
        self.stream.write(data)
        self.stream.flush()  # On a pipe, nothing else would until the run ends.
