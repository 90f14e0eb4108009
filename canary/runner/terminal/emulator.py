"""pyte's screen, with what it lacks: scrollback, the alternate screen, and the moment at which each row changed."""

import copy
import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyte
from pyte import charsets, modes
from pyte.screens import Char, Cursor, Margins

from canary.history import Line, Moment
from canary.history.excerpt import SCREEN, Excerpt, Sieve, Size

COLUMNS, ROWS = 200, 50

# A run of characters that each take one cell (ASCII, boxes, bars and spinners), or any one other character.
_PIECE = re.compile(r"([ -~\u2500-\u259f\u2800-\u28ff]+)|.", re.DOTALL)
_cell = functools.cache(Char)
_BLANK = Char(" ")

_ORIGIN, _AUTOWRAP, _SAVED_CURSOR, _SYNCHRONIZED = 6, 7, 1048, 2026
_ALTERNATE_WITH_CURSOR = 1049
_ALTERNATE = (47, 1047, _ALTERNATE_WITH_CURSOR)
_TO_END, _TO_START, _ALL = 0, 1, 2  # What an erase command erases, from the cursor.

# A dashboard with a clock has new rows without end. After the first, only those that say something new are kept.
_VANISHED = SCREEN._replace(part=Size(2000, 2000 * COLUMNS), middle=Size(1500, 1500 * COLUMNS), alike=20)


class _Row(dict[int, Char]):
    changed = Moment(0, 0)
    wrapped = False  # Its line goes on in the next row.
    is_noted = True  # It has not been drawn on since `note_alternate_rows`.
    default = _BLANK

    def __missing__(self, column: int) -> Char:
        return _BLANK

    @property
    def text(self) -> str:
        return "".join([self[column].data for column in range(max(self, default=-1) + 1)])


class Emulator(pyte.Screen):
    buffer: Any  # Rows by their number. They are our `_Row`, and not pyte's.

    def __init__(self, scrollback: Excerpt) -> None:
        self.at = Moment(0, 0)
        self.vanished: dict[str, Line] = {}
        self._scrollback = scrollback
        self._sieve = Sieve(_VANISHED)
        self._hidden_main: dict[int, _Row] | None = None  # Set while the alternate screen is up.
        super().__init__(COLUMNS, ROWS)

    def reset(self) -> None:
        self._leave_alternate()
        super().reset()
        self.buffer = defaultdict(_Row)
        self.private_modes = {**dict.fromkeys([_ORIGIN, _SYNCHRONIZED, *_ALTERNATE], False), _AUTOWRAP: True}
        self._saved_cursors: dict[bool, Cursor] = {}  # By whether it is the alternate screen's.
        self._last_drawn = " "
        self._is_drawing = False
        self._continued_row = 0  # Where a line goes on whose start has scrolled out.

    # What is shown.

    @property
    def is_alternate(self) -> bool:
        return self._hidden_main is not None

    @property
    def scrolls_whole_main_screen(self) -> bool:
        return not self.is_alternate and self._region == (0, ROWS - 1)

    def main_lines(self, scrolled_start: str) -> list[Line]:
        """`scrolled_start` is the part of a wrapped line that has scrolled out."""
        if self._hidden_main is not None:
            return _lines(self._hidden_main, None, {self._continued_row: scrolled_start})
        return _lines(self.buffer, self.cursor.y, {self._continued_row: scrolled_start})

    def alternate_lines(self) -> list[Line]:
        return _lines(self.buffer, self.cursor.y, {}) if self.is_alternate else []

    def cursor_place(self) -> tuple[int, int]:
        """Its row and column, from 1."""
        top = self._region.top if modes.DECOM in self.mode else 0
        return self.cursor.y - top + 1, min(self.cursor.x + 1, COLUMNS)

    def note_alternate_rows(self) -> None:
        if self.is_alternate:
            self._note(row for _, row in sorted(self.buffer.items()))

    def _note(self, rows: Iterable[_Row]) -> None:
        for row in rows:
            if row.is_noted:
                continue
            row.is_noted, text = True, row.text.rstrip()
            if text and text not in self.vanished and self._sieve.pick([text]):
                self.vanished[text] = Line(row.changed, text)

    # Drawing.

    def write(self, text: str) -> None:
        """Text with no control characters but line ends and tabs."""
        for match in _PIECE.finditer(text):
            piece = match[0]
            if piece == "\n":
                self.next_line()
            elif piece == "\t":
                self.tab()
            elif match[1] and self._draws_plainly():
                self._draw_cells(piece)
            else:
                self._draw_slowly(piece)

    def _draws_plainly(self) -> bool:
        return modes.DECAWM in self.mode and modes.IRM not in self.mode and self.g0_charset is charsets.LAT1_MAP

    def _draw_cells(self, text: str) -> None:
        """What pyte does, but a row at a time, which is some twenty times as fast."""
        cursor, done = self.cursor, 0
        while done < len(text):
            if cursor.x == COLUMNS:
                self.buffer[cursor.y].wrapped = True
                cursor.x = 0
                self.index()
            piece = text[done : done + COLUMNS - cursor.x]
            self._changed_row().update(enumerate(map(_cell, piece), cursor.x))
            cursor.x += len(piece)
            done += len(piece)
        self._last_drawn = text[-1]

    def _draw_slowly(self, text: str) -> None:
        self._is_drawing = True
        self.draw(text)
        self._is_drawing = False
        self._changed_row()
        self._last_drawn = text[-1]

    def _changed_row(self) -> _Row:
        row: _Row = self.buffer[self.cursor.y]
        row.changed, row.is_noted = self.at, False
        return row

    def repeat(self, count: int) -> None:
        self.write(self._last_drawn * (count or 1))

    def draw_boxes(self) -> None:
        self.g0_charset = charsets.VT100_MAP

    def draw_letters(self) -> None:
        self.g0_charset = charsets.LAT1_MAP

    # Erasing.

    def erase_in_line(self, how: int = _TO_END, private: bool = False) -> None:
        row, cursor = self.buffer[self.cursor.y], self.cursor
        row.wrapped = False
        if how == _ALL or (how == _TO_END and cursor.x == 0):
            if self.is_alternate:
                self._note([row])
            row.clear()
        elif how == _TO_END:
            for column in [column for column in row if column >= cursor.x]:
                del row[column]
        elif how == _TO_START:
            super().erase_in_line(how)
        row.is_noted = False

    def erase_in_display(self, how: int = _TO_END, *args: Any, **kwargs: Any) -> None:
        """The command that erases the scrollback does nothing: those lines were shown."""
        self.note_alternate_rows()
        rows = {_TO_END: range(self.cursor.y + 1, ROWS), _TO_START: range(self.cursor.y), _ALL: range(ROWS)}
        if how in rows:
            self.erase_in_line(how)
            for number in rows[how]:
                self.buffer.pop(number, None)

    # Moving the cursor. pyte would pull one that is outside the scroll region into it.

    def next_line(self) -> None:
        self.carriage_return()
        self.linefeed()

    def linefeed(self) -> None:
        self.buffer[self.cursor.y].wrapped = self._is_drawing
        if self._is_drawing:
            self._changed_row()
        super().linefeed()

    def cursor_up(self, count: int | None = None) -> None:
        top = self._region.top if self.cursor.y >= self._region.top else 0
        self.cursor.y = max(self.cursor.y - (count or 1), top)

    def cursor_down(self, count: int | None = None) -> None:
        bottom = self._region.bottom if self.cursor.y <= self._region.bottom else ROWS - 1
        self.cursor.y = min(self.cursor.y + (count or 1), bottom)

    def cursor_position(self, line: int | None = None, column: int | None = None) -> None:
        super().cursor_position(line, column)
        if (self.cursor.x, self.cursor.y) == (0, 0):  # A dashboard is about to paint over its last frame.
            self.note_alternate_rows()

    def save_cursor(self) -> None:
        """A terminal has one place for it, where pyte has a stack."""
        self._saved_cursors[self.is_alternate] = copy.copy(self.cursor)

    def restore_cursor(self) -> None:
        self.cursor = copy.copy(self._saved_cursors.get(self.is_alternate, Cursor(0, 0)))

    # Scrolling.

    @property
    def _region(self) -> Margins:
        return self.margins or Margins(0, ROWS - 1)

    def set_margins(self, top: int | None = None, bottom: int | None = None) -> None:
        super().set_margins(top or 1, bottom or ROWS)

    def index(self) -> None:
        if self.cursor.y == self._region.bottom:
            self.scroll_up(1)
        else:
            self.cursor_down()

    def reverse_index(self) -> None:
        if self.cursor.y == self._region.top:
            self.scroll_down(1)
        else:
            self.cursor_up()

    def scroll_up(self, count: int) -> None:
        """What leaves a region was shown, so it is kept, even below a pinned header, where a terminal drops it."""
        rows = self._pull_rows_up(self._region.top, count)
        if not self.is_alternate:
            self._keep(rows)
            self._continued_row = self._region.top

    def scroll_down(self, count: int) -> None:
        rows = self._push_rows_down(self._region.top, count)
        if not self.is_alternate:
            for row in rows:
                if row.text.strip():
                    self._scrollback.write(row.text + "\n", row.changed)

    def delete_lines(self, count: int | None = None) -> None:
        if self._region.top <= self.cursor.y <= self._region.bottom:
            self._pull_rows_up(self.cursor.y, count)
            self.carriage_return()

    def insert_lines(self, count: int | None = None) -> None:
        if self._region.top <= self.cursor.y <= self._region.bottom:
            self._push_rows_down(self.cursor.y, count)
            self.carriage_return()

    def move_rows_to_scrollback(self) -> None:
        """Those above the cursor. The screen is left empty."""
        self._keep(self.buffer[number] for number in range(self.cursor.y))
        self.buffer.clear()
        self.cursor.y = self._continued_row = 0

    def _pull_rows_up(self, top: int, count: int | None) -> list[_Row]:
        return self._shift(range(top, self._region.bottom + 1), count or 1)

    def _push_rows_down(self, top: int, count: int | None) -> list[_Row]:
        return self._shift(range(self._region.bottom, top - 1, -1), count or 1)[::-1]

    def _shift(self, numbers: range, count: int) -> list[_Row]:
        """Move these rows towards the first of them, and return those that drop out."""
        rows = list(map(self.buffer.__getitem__, numbers))
        dropped = rows[:count]
        self.buffer.update(zip(numbers, rows[count:] + [_Row() for _ in dropped], strict=True))
        if self.is_alternate:
            self._note(dropped)
        return dropped

    def _keep(self, rows: Iterable[_Row]) -> None:
        for row in rows:
            self._scrollback.write(row.text if row.wrapped else row.text + "\n", row.changed)

    # Modes.

    def set_private_modes(self, *numbers: int) -> None:
        for number in numbers:
            if number in (_ALTERNATE_WITH_CURSOR, _SAVED_CURSOR):
                self.save_cursor()
            if number in _ALTERNATE and not self.is_alternate:
                self._hidden_main, self.buffer = self.buffer, defaultdict(_Row)
            if number in (_ORIGIN, _AUTOWRAP):
                self.set_mode(number, private=True)
            self.private_modes[number] = True

    def reset_private_modes(self, *numbers: int) -> None:
        for number in numbers:
            if number == _SYNCHRONIZED:  # A frame is complete.
                self.note_alternate_rows()
            if number in _ALTERNATE:
                self._leave_alternate()
            # Programs also leave the alternate screen to be safe, without ever having entered it.
            if number in (_ALTERNATE_WITH_CURSOR, _SAVED_CURSOR) and self.private_modes.get(number):
                self.restore_cursor()
            if number in (_ORIGIN, _AUTOWRAP):
                self.reset_mode(number, private=True)
            self.private_modes[number] = False

    def _leave_alternate(self) -> None:
        if self._hidden_main is not None:
            self.note_alternate_rows()
            self.buffer, self._hidden_main = self._hidden_main, None


def _lines(rows: dict[int, _Row], cursor_row: int | None, starts: dict[int, str]) -> list[Line]:
    """With wraps joined, and without the blank ones at the end. `starts` has text that belongs before a row."""
    lines: list[Line] = []
    text = ""
    for number in range(ROWS):
        row = rows[number]
        text += starts.get(number, "") + row.text
        if not row.wrapped or number == ROWS - 1:
            lines.append(Line(row.changed, text.rstrip(), finished=number != cursor_row))
            text = ""
    while lines and not lines[-1].text:
        lines.pop()
    return lines
