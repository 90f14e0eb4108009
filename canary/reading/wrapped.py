"""Finds a text that a logger has wrapped over several lines, each with a stamp or a prefix of its own.

A wrap cuts a text at the end of a line, and the next line goes on after a prefix that the first one has too. Both
are demanded, so that pieces of other lines do not add up to one that is missing.
"""

import functools
import re

from canary.text.plain import plain

_SEARCHED_CHARS_MAX = 1 << 20  # Of a log's end. This search is slow, and is only the second that is tried.
# What may stand after a piece: a border, a sign that it goes on, or the place in the source that logged it.
_RIGHT_MARGIN = re.compile(r"[|…↩⏎+>]?|\w+\.\w+:\d+")
_JSON_TEXT = re.compile(r'"(\w{1,40})": ?"((?:[^"\\\n]|\\.)*+)"')
_NO_LETTER = re.compile(r"[\W\d_]+")
_WORDS_FOR_GOING_ON = ("", "cont", "continued")


def is_in_some_log(text: str, logs: list[str]) -> bool:
    """The slow search starts only when no log has the text whole."""
    wanted = plain(text)
    return any(wanted in plain(log) for log in logs) or any(_is_in_pieces(wanted, log) for log in logs)


def _is_in_pieces(wanted: str, log: str) -> bool:
    end = log[-_SEARCHED_CHARS_MAX:]
    return any(wanted in stream for stream in _streams(end)) or find_wrapped(wanted, _plain_lines(end)) is not None


@functools.lru_cache(maxsize=4)
def _streams(log: str) -> list[str]:
    """A log of JSON may keep a text in the chunks in which it was streamed. So the texts of each key are joined."""
    by_key: dict[str, list[str]] = {}
    for key, text in _JSON_TEXT.findall(log):
        by_key.setdefault(key, []).append(text)
    return [plain("".join(texts)) for texts in by_key.values() if len(texts) > 1]


def find_wrapped(wanted: str, lines: list[str]) -> int | None:
    """The index of the line in which `wanted` starts, if each line after it holds its next piece. All are `plain`."""
    return next((index for index in range(len(lines)) if _starts_at(wanted, lines, index)), None)


@functools.lru_cache(maxsize=4)
def _plain_lines(log: str) -> list[str]:
    return [bare for line in log.split("\n") if (bare := plain(line))]


def _starts_at(rest: str, lines: list[str], first: int) -> bool:
    for index in range(first, len(lines)):
        found = _next_piece(rest, lines[index])
        if found is None:
            return False
        prefix, length = found
        if index > first and not _is_prefix_of_a_wrap(prefix, lines[first]):
            return False
        rest = rest[length:]
        if not rest:
            return True
    return False


def _next_piece(rest: str, line: str) -> tuple[str, int] | None:
    """What the line has before the start of `rest`, and how much of `rest` follows: all, or up to the line's end."""
    if (start := line.find(rest)) >= 0:
        return line[:start], len(rest)
    length = _longest_start_in(rest, line)
    if length and _RIGHT_MARGIN.fullmatch(line, line.rfind(rest[:length]) + length):
        return line[: line.rfind(rest[:length])], length
    # A short piece may end the line, while a longer one stands elsewhere in it by chance.
    length = next((size for size in range(length - 1, 0, -1) if line.endswith(rest[:size])), 0)
    return (line[:-length], length) if length else None


def _longest_start_in(text: str, line: str) -> int:
    shortest, longest = 0, min(len(text), len(line))
    while shortest < longest:
        middle = (shortest + longest + 1) // 2
        if text[:middle] in line:
            shortest = middle
        else:
            longest = middle - 1
    return shortest


def _is_prefix_of_a_wrap(prefix: str, first_line: str) -> bool:
    """Its digits and signs may be any, as in a stamp."""
    letters = _NO_LETTER.sub("", prefix)
    return letters.lower() in _WORDS_FOR_GOING_ON or _NO_LETTER.sub("", first_line).startswith(letters)
