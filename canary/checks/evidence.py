"""The entries that a finding cites, and how they become lines of text."""

from collections.abc import Iterable
from typing import NamedTuple

from canary.history import Fetched, Line, Moment, Snapshot
from canary.text.plain import shorten

_SCREEN_END_LINES = 5


class Evidence(NamedTuple):
    text: str
    at: Moment | None = None
    is_screen_row: bool = False

    def __str__(self) -> str:
        return f"{self.at.at_ms / 1000:6.2f}s  {self.text}" if self.at else self.text


def at(moment: Moment, text: str) -> Evidence:
    return Evidence(text, moment)


def on_screen(line: Line) -> Evidence:
    return Evidence(f"screen: {shorten(line.text)}", line.at, is_screen_row=True)


def screen_end(snapshot: Snapshot) -> list[Evidence]:
    filled = [line for line in snapshot.lines if line.text]
    return [on_screen(line) for line in filled[-_SCREEN_END_LINES:]] or [at(snapshot.at, "the screen was empty")]


def fetched_at(snapshot: Snapshot, fetched: Fetched) -> Evidence:
    what = fetched.problem if fetched.text is None else f"{len(fetched.text)} characters"
    return at(snapshot.at, f"{fetched.where}: {what}")


def hold_ended(snapshot: Snapshot) -> Evidence:
    return at(snapshot.at, "the hold ended")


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
