"""Reads a terminal's control sequences: has the emulator carry out each command, and answers each query as xterm does.

pyte's own parser prints parts of the sequences that it does not know, so we use only its tables.
"""

import contextlib
import functools
import re
from typing import NamedTuple

import pyte

from canary.runner.terminal.emulator import COLUMNS, ROWS, Emulator

_STRING = r"[\]PX^_][^\x07\x18\x1a\x1b]*"  # OSC, DCS, SOS, PM or APC. Any escape ends it.
_COLOUR_QUERY = r"\]1[01];\?"
_SILENT = re.compile(rf"\x1b(?:\[[0-9;:]*m|\[\?25[hl]|\\|(?!{_COLOUR_QUERY}){_STRING}\x07?)")
_UNFINISHED = re.compile(rf"\x1b(?:\[[0-?]*[ -/]*|[ -/]*|{_STRING})")
_UNFINISHED_CHARS_MAX = 256  # Only a string is longer, and that prints nothing.
_CSI = re.compile(r"\x1b\[([<=>?]?)([0-9;]*)([ -/]*[@-~])")
_NUMBER_DIGITS_MAX = 4

TOKEN = re.compile(
    r"(?P<text>[^\x00-\x08\x0b-\x1f\x7f-\x9f]+)"
    rf"|\x1b(?:\[[0-?]*[ -/]*[@-~]?|{_COLOUR_QUERY}\x07?|[ -/]*[0-~])"
    r"|."
)

# Each gives the name of the emulator's method.
_CONTROLS = {
    **{char: name for char, name in pyte.Stream.basic.items() if not name.startswith("shift")},
    **{f"\x1b{char}": name for char, name in pyte.Stream.escape.items()},
    "\x1bE": "next_line",
    "\x1b(0": "draw_boxes",
    "\x1b(B": "draw_letters",
    "\x1b[s": "save_cursor",
    "\x1b[u": "restore_cursor",
}
_COMMANDS = {
    **pyte.Stream.csi,
    "S": "scroll_up",
    "T": "scroll_down",
    "b": "repeat",
    "?J": "erase_in_display",
    "?K": "erase_in_line",
    "?h": "set_private_modes",
    "?l": "reset_private_modes",
}

_COLOURS = {"10": "rgb:ffff/ffff/ffff", "11": "rgb:0000/0000/0000"}  # White text on black.
_FIXED_ANSWERS = {
    ("n", 5): "\x1b[0n",  # Status: all is well.
    ("c", 0): "\x1b[?62;22c",  # Primary attributes: a VT220 with colours.
    (">c", 0): "\x1b[>1;0;0c",  # Secondary attributes.
    (">q", 0): "\x1bP>|canary\x1b\\",  # XTVERSION.
    ("t", 18): f"\x1b[8;{ROWS};{COLUMNS}t",  # The window's size.
}
_MODE_STATES = {None: 0, True: 1, False: 2}  # Unknown, set, reset.


class _Command(NamedTuple):
    name: str  # Its characters, without its numbers.
    numbers: tuple[int, ...]


def split_unfinished(text: str) -> tuple[str, str]:
    """The text, and an end of it whose meaning depends on what comes next."""
    start = text.rfind("\x1b")
    if start >= 0 and _UNFINISHED.fullmatch(text, start):
        return text[:start], text[start : start + _UNFINISHED_CHARS_MAX]
    if text.endswith("\r"):
        return text[:-1], "\r"
    return text, ""


def without_silent(text: str) -> str:
    """Without colours, titles and all else that changes no character on the screen and asks nothing."""
    return _SILENT.sub("", text)


def obey(emulator: Emulator, sequence: str) -> str | None:
    """Returns the answer, if it is a query. What we do not know does nothing."""
    if method := _CONTROLS.get(sequence):
        getattr(emulator, method)()
        return None
    if sequence.startswith("\x1b]"):
        return _colour(sequence)
    command = _parse(sequence)
    if command is None:
        return None
    if answer := _answer(emulator, command):
        return answer
    if method := _COMMANDS.get(command.name):
        with contextlib.suppress(TypeError, AssertionError):  # pyte raises on odd numbers; a terminal goes on.
            getattr(emulator, method)(*command.numbers)
    return None


@functools.lru_cache(maxsize=4096)  # A repaint uses the same few again and again.
def _parse(sequence: str) -> _Command | None:
    match = _CSI.fullmatch(sequence)
    if match is None:
        return None
    numbers = (int(digits.lstrip("0")[:_NUMBER_DIGITS_MAX] or 0) for digits in match[2].split(";"))
    return _Command(match[1] + match[3], tuple(numbers))


def _colour(query: str) -> str:
    which = query.removeprefix("\x1b]").partition(";")[0]
    end = "\x07" if query.endswith("\x07") else "\x1b\\"  # The answer ends as the query did.
    return f"\x1b]{which};{_COLOURS[which]}{end}"


def _answer(emulator: Emulator, command: _Command) -> str | None:
    match command:
        case "n", (6,):
            return "\x1b[{};{}R".format(*emulator.cursor_place())
        case "?n", (6,):
            return "\x1b[?{};{}R".format(*emulator.cursor_place())
        case "?$p", (mode,):
            return f"\x1b[?{mode};{_MODE_STATES[emulator.private_modes.get(mode)]}$y"
        case "$p", (mode,):
            return f"\x1b[{mode};{_MODE_STATES[None]}$y"
        case name, (number,):
            return _FIXED_ANSWERS.get((name, number))
    return None
