"""A case as a page tells it: a history cut down to what a person wants to see."""

from typing import Literal

from msgspec import Struct

from canary.history.screen import Line

Lane = Literal["stub", "hold", "screen", "journal"]


class Highlights(Struct, frozen=True):
    """The lines of the screen that the checks found fault with."""

    late: list[Line] = []
    untrue: list[Line] = []
    unrecorded_during_hold: list[Line] = []
    unrecorded_at_end: list[Line] = []


class Entry(Struct, frozen=True):
    """`at_ms` is None for a record that gives no time of its own; it stands at the snapshot that first saw it."""

    lane: Lane
    at_ms: int | None
    text: str
    mark: str = ""  # A word that calls for attention, such as "failed" or "late".
    held: bool = False  # A stub was on hold at the time.
    about: str | None = None  # The task, where that is known.
    record: str | None = None  # A journal's line of JSON.


class HeldScreen(Struct, frozen=True):
    held: str  # The name of the call.
    at_ms: int
    expired: bool
    lines: list[str]
    cut: int = 0  # Earlier lines that are left out.


class Timeline(Struct, frozen=True):
    entries: list[Entry]
    cut: int
    holds: list[tuple[int, int]]  # From and to, in milliseconds.
    screens: list[HeldScreen]
    unrecorded: list[str]
