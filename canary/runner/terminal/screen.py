"""What a person would see: the harness's output as lines, after wraps, colours and repaints."""

import re

from canary.history import Line, Moment
from canary.history.excerpt import SCREEN, Excerpt
from canary.runner.terminal import escapes
from canary.runner.terminal.emulator import COLUMNS, ROWS, Emulator
from canary.spec import Io

_BARE_LINE_FEED = re.compile(r"(?<!\r)\n")
_DOWN_ONE_ROW = "\v"  # To a terminal, this is a line feed. To us, "\n" also returns the cursor.
_SCREEN_CHARS = ROWS * COLUMNS
_PLAIN_LINES_TO_LEAVE_EMULATOR = 3 * ROWS  # To leave it and to come back costs as much as two screens of lines.


class RenderedScreen:
    """Output that only adds lines needs no emulator, which is slow. The rest goes through one."""

    def __init__(self, io: Io = "pipe") -> None:
        self._io = io
        self._scrollback = Excerpt(SCREEN)  # While we do not emulate, this has the visible lines too.
        self._emulator = Emulator(self._scrollback)
        self._is_emulating = False
        self._unfinished = ""  # The start of an escape sequence or of a line end.
        self._at = Moment(0, 0)

    @property
    def is_trimmed(self) -> bool:
        return self._scrollback.is_trimmed

    def feed(self, text: str, at: Moment) -> list[str]:
        """Returns a terminal's answers to the queries in the text."""
        self._at = self._emulator.at = at
        text, self._unfinished = escapes.split_unfinished(self._unfinished + text)
        answers = []
        for token in escapes.TOKEN.finditer(self._with_plain_line_ends(escapes.without_silent(text))):
            if token.lastgroup == "text":
                self._write(token[0])
                continue
            if not self._is_emulating:
                self._start_emulating()
            if answer := escapes.obey(self._emulator, token[0]):
                answers.append(answer)
        self._emulator.note_alternate_rows()
        return answers

    def lines(self) -> list[Line]:
        """While the alternate screen is up, its lines follow those of the main one."""
        lines = [Line(at, text.rstrip()) for at, text in self._scrollback.ended_lines()]
        *pieces, start = self._scrollback.open_line().split("\n")
        lines += [Line(self._at, piece.rstrip()) for piece in pieces]
        if not self._is_emulating:
            if start.strip():
                lines.append(Line(self._at, start.rstrip(), finished=False))
            return lines
        lines += self._emulator.main_lines(start)
        while lines and not lines[-1].text:
            lines.pop()
        return lines + self._emulator.alternate_lines()

    def vanished(self) -> list[Line]:
        return list(self._emulator.vanished.values())

    def _with_plain_line_ends(self, text: str) -> str:
        # A pty adds the return itself, unless a program such as curses has asked it not to. A pipe never does.
        if self._io == "pty" and text.count("\n") != text.count("\r\n"):
            text = _BARE_LINE_FEED.sub(_DOWN_ONE_ROW, text)
        return text.replace("\r\r\n", "\n").replace("\r\n", "\n")

    def _write(self, text: str) -> None:
        if not self._is_emulating:
            self._scrollback.write(text, self._at)
        elif text.count("\n") >= _PLAIN_LINES_TO_LEAVE_EMULATOR and self._emulator.scrolls_whole_main_screen:
            # After a screen of lines, no older row is left that the rest could be written over.
            *first, rest = text.split("\n", ROWS)
            self._emulator.write("\n".join(first) + "\n")
            self._emulator.move_rows_to_scrollback()
            self._is_emulating = False
            self._scrollback.write(rest, self._at)
        else:
            self._emulator.write(text)

    def _start_emulating(self) -> None:
        """Hand the lines that may still be on screen to the emulator, since a repaint can reach them."""
        self._is_emulating = True
        open_line = self._scrollback.take_open_line()
        if len(open_line) > _SCREEN_CHARS:
            scrolled = (len(open_line) - _SCREEN_CHARS) // COLUMNS * COLUMNS
            self._scrollback.write(open_line[:scrolled], self._at)
            open_line = open_line[scrolled:]
        else:
            for at, text in self._scrollback.take_last_lines(ROWS, _SCREEN_CHARS):
                self._emulator.at = at
                self._emulator.write(text + "\n")
        self._emulator.at = self._at
        self._emulator.write(open_line)
