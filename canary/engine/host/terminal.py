"""Prints what the display policy decides, at once."""

import contextlib
import os
from typing import BinaryIO

from canary.engine.core.display import Display, Shown
from canary.engine.core.events import Event

_COLOURS = {"detail": "2", "good": "32", "warn": "33", "error": "1;31"}


class Terminal:
    def __init__(self, stream: BinaryIO, verbose: bool = False) -> None:
        self.stream = stream
        self.display = Display(verbose)
        self._colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def offer(self, record: Event) -> None:
        for shown in self.display.offer(record):
            self.show(shown)

    def show(self, shown: Shown) -> None:
        first, *rest = shown.lines
        if self._colour and shown.level in _COLOURS:
            first = f"\x1b[{_COLOURS[shown.level]}m{first}\x1b[0m"
        with contextlib.suppress(OSError):  # A closed terminal must not end the run: the journal has it all.
            self.write("\n".join([first, *rest, ""]).encode())

    def write(self, data: bytes) -> None:
        self.stream.write(data)
        self.stream.flush()  # On a pipe, nothing else would until the run ends.
