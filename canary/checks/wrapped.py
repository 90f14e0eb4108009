"""Finds a text that a logger has wrapped over several lines, each with a stamp or a prefix of its own."""

import functools

from canary.model.plain import plain

_PIECE_CHARS_MIN = 3  # A shorter piece is in any line by chance, unless it ends that line.
_SEARCHED_CHARS_MAX = 1 << 20  # Of a log's end. This search is slow, and is only the second that is tried.


def is_in_log(text: str, log: str) -> bool:
    wanted = plain(text)
    return wanted in plain(log) or find_wrapped(wanted, _plain_lines(log[-_SEARCHED_CHARS_MAX:])) is not None


def find_wrapped(wanted: str, lines: list[str]) -> int | None:
    """The index of the line in which `wanted` starts, if each line after it holds its next piece. All are `plain`."""
    return next((index for index in range(len(lines)) if _starts_at(wanted, lines, index)), None)


@functools.lru_cache(maxsize=4)
def _plain_lines(log: str) -> list[str]:
    return [bare for line in log.split("\n") if (bare := plain(line))]


def _starts_at(rest: str, lines: list[str], index: int) -> bool:
    while rest:
        length = _next_piece(rest, lines[index]) if index < len(lines) else 0
        if length == 0:
            return False
        rest, index = rest[length:], index + 1
    return True


def _next_piece(rest: str, line: str) -> int:
    """How many characters from the start of `rest` the line holds."""
    if rest[:_PIECE_CHARS_MIN] not in line:
        return next((size for size in range(_PIECE_CHARS_MIN - 1, 0, -1) if line.endswith(rest[:size])), 0)
    shortest, longest = 1, min(len(rest), len(line))
    while shortest < longest:
        middle = (shortest + longest + 1) // 2
        if rest[:middle] in line:
            shortest = middle
        else:
            longest = middle - 1
    return shortest
