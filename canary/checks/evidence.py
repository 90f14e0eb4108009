"""The entries that a finding cites, and how they become lines of text."""

import heapq
import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from canary.history import Fetched, History, Line, Moment, Snapshot
from canary.text.plain import elapsed, shorten

_SCREEN_END_LINES = 5
_LINES_AFTER = 3
_WORD = re.compile(r"[^\W_]")
_BORDERS_AND_GAPS = re.compile(r"[ \t]*[\u2500-\u259f][\s\u2500-\u259f]*|\s{4,}")


class Evidence(NamedTuple):
    text: str
    at: Moment | None = None
    is_screen_row: bool = False

    def __str__(self) -> str:
        return f"{elapsed(self.at.at_ms):>7}  {self.text}" if self.at else self.text


def at(moment: Moment, text: str) -> Evidence:
    return Evidence(text, moment)


def on_screen(line: Line) -> Evidence:
    return Evidence(f"screen: {shorten(_BORDERS_AND_GAPS.sub('  ', line.text).strip())}", line.at, is_screen_row=True)


def screen_end(snapshot: Snapshot) -> list[Evidence]:
    """Its last lines that say something. Borders and the stars of an animation do not."""
    last = list(itertools.islice(filter(_has_words, reversed(snapshot.lines)), _SCREEN_END_LINES))
    return [on_screen(line) for line in reversed(last)] or [at(snapshot.at, "the screen showed no word")]


def screen_after(history: History, snapshot: Snapshot, moment: Moment) -> list[Evidence]:
    """What the user read next. Where some of it came before the next call, the rest is about that call."""
    later = (line for line in snapshot.lines if line.at > moment and _has_words(line))
    first = heapq.nsmallest(_LINES_AFTER, later, key=lambda line: line.at)
    if next_call := next((call for call in history.task_calls if call.started > moment), None):
        first = [line for line in first if line.at < next_call.started] or first
    return [on_screen(line) for line in first] or [at(snapshot.at, "no word had been printed since")]


def _has_words(line: Line) -> bool:
    return bool(_WORD.search(line.text))


def fetched_at(snapshot: Snapshot, fetched: Fetched) -> Evidence:
    what = fetched.problem if fetched.text is None else f"{len(fetched.text)} characters"
    return at(snapshot.at, f"{fetched.where}: {what}")


def hold_ended(snapshot: Snapshot) -> Evidence:
    return at(snapshot.at, "the hold ended: until now, a working agent had kept the run going")


def in_time_order(entries: Iterable[Evidence]) -> list[Evidence]:
    """An entry with no time stays behind the one that it follows, as do the rows of a repainted screen."""
    timed: list[tuple[int, Evidence]] = []
    at_ms, follows_a_row = 0, False
    for entry in entries:
        if entry.at:
            keeps_its_place = follows_a_row and entry.is_screen_row
            at_ms = max(at_ms, entry.at.at_ms) if keeps_its_place else entry.at.at_ms
            follows_a_row = entry.is_screen_row
        timed.append((at_ms, entry))
    return [entry for _, entry in sorted(timed, key=lambda pair: pair[0])]
