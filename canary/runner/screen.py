"""What a person would see: the engine's output as lines, after wraps, colours and repaints."""

import re
from typing import Any

import pyte

from canary.model.history import Line, Moment
from canary.runner.workspace import COLUMNS, ROWS

_HARMLESS = re.compile(r"\x1b\[[0-9;:]*m|\x1b\[\?25[hl]|\r+$")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNPARSED = re.compile(r"\x1b\[[0-9;]*:[0-9;:]*m|\x1b\[[<=>][0-9;]*[a-zA-Z]")  # pyte would print parts of these.


class RenderedScreen:
    """Output that only adds lines needs no emulator, which takes microseconds a character. The rest goes to pyte."""

    def __init__(self) -> None:
        self._lines: list[Line] = []
        self._unfinished: list[str] = []
        self._at = Moment(0, 0)
        self._emulator: _Emulator | None = None

    def feed(self, text: str, at: Moment) -> None:
        self._at = at
        if self._emulator:
            self._emulator.feed(text, at)
            return
        *whole, rest = text.split("\n")
        for index, end in enumerate(whole):
            bare = _HARMLESS.sub("", "".join(self._unfinished) + end)
            if _CONTROL.search(bare):
                self._emulate("\n".join([*whole[index:], rest]))
                return
            self._lines.append(Line(at, bare.rstrip()))
            self._unfinished = []
        self._unfinished.append(rest)

    def lines(self) -> list[Line]:
        bare = _HARMLESS.sub("", "".join(self._unfinished))
        if _CONTROL.search(bare):
            self._emulate("")
        if self._emulator:
            return self._lines + self._emulator.shown()
        return self._lines + ([Line(self._at, bare.rstrip(), finished=False)] if bare.strip() else [])

    def _emulate(self, text: str) -> None:
        """Hand the lines that may still be on screen to the emulator, since a repaint can reach them."""
        self._emulator = _Emulator()
        visible: list[Line] = []
        while self._lines and len(visible) < ROWS and len(self._lines[-1].text) < COLUMNS * ROWS:
            visible.append(self._lines.pop())
        for line in reversed(visible):
            self._emulator.feed(line.text + "\n", line.at)
        self._emulator.feed("".join(self._unfinished) + text, self._at)
        self._unfinished = []


class _Emulator(pyte.Screen):
    """A screen that keeps what scrolls off, and notes on each row when it changed and whether it wrapped."""

    def __init__(self) -> None:
        super().__init__(COLUMNS, ROWS)
        self._stream = pyte.Stream(self)
        self._scrolled: list[tuple[Moment, str, bool]] = []
        self._at = Moment(0, 0)
        self._drawing = False

    def feed(self, text: str, at: Moment) -> None:
        self._at = at
        text = _UNPARSED.sub("", text).replace("\n", "\r\n")  # A pipe has no line discipline to add the return.
        for piece in re.split("(?=\x1b)", text):
            try:
                self._stream.feed(piece)
            except (TypeError, ValueError, UnboundLocalError):  # pyte raises on odd parameters; a terminal goes on.
                self._stream.feed(re.sub(r"^\x1b\[[0-?]*[ -/]*[@-~]", "", piece).replace("\x1b", ""))

    def draw(self, data: str) -> None:
        self._drawing = True
        for piece in re.findall("[\x20-\x7e]+|.", data):  # pyte drops all that follows a character it cannot place.
            super().draw(piece)
        self._drawing = False
        self._row().changed = self._at

    def linefeed(self) -> None:
        self._row().wrapped = self._drawing
        if self._drawing:
            self._row().changed = self._at
        super().linefeed()

    def erase_in_line(self, how: int = 0, private: bool = False) -> None:
        self._row().wrapped = False
        super().erase_in_line(how, private)

    def index(self) -> None:
        top, bottom = self.margins or (0, ROWS - 1)
        if self.cursor.y == bottom and top == 0:
            self._scrolled.append(self._read(0))
        super().index()

    def _row(self) -> Any:
        return self.buffer[self.cursor.y]

    def _read(self, y: int) -> tuple[Moment, str, bool]:
        row = self.buffer[y]
        text = "".join(row[x].data for x in range(max(row, default=-1) + 1))
        return getattr(row, "changed", Moment(0, 0)), text, getattr(row, "wrapped", False) and bool(text.strip())

    def shown(self) -> list[Line]:
        lines: list[Line] = []
        pieces: list[str] = []
        cursor = len(self._scrolled) + self.cursor.y
        for number, (at, text, wrapped) in enumerate([*self._scrolled, *map(self._read, range(ROWS))]):
            pieces.append(text)
            if not wrapped:
                lines.append(Line(at, "".join(pieces).rstrip(), finished=number != cursor))
                pieces = []
        while lines and not lines[-1].text:
            lines.pop()
        return lines
