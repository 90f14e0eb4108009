"""The evidence at one moment: the screen, and what could be fetched."""

import functools

from msgspec import Struct

from canary.history.moment import Moment
from canary.history.screen import Flat, Line


class Fetched(Struct, frozen=True):
    """A file or a URL. `text` is None if it could not be had; `cut` if it is only a part."""

    where: str
    text: str | None
    problem: str | None = None
    cut: bool = False


class Probed(Struct, frozen=True):
    """A file's text, or a command's output and exit code."""

    fetched: Fetched
    exit: int | None = None


class Snapshot(Struct, frozen=True, dict=True):
    """The evidence at one moment. The screen is read first, so a record that was written before its line is in."""

    at: Moment
    lines: list[Line] = []
    journals: list[Fetched] = []
    transcripts: dict[str, list[Fetched]] = {}  # By task.
    logs: dict[str, Fetched] = {}  # By the path that a failure block gave.
    api: Fetched | None = None
    api_usage: Fetched | None = None
    asserted: dict[int, Probed] = {}  # By the index of an assertion about a file or a command.

    @functools.cached_property
    def flat(self) -> Flat:
        return Flat(self.lines)


class Hold(Struct):
    """A stub that waited. Until `snapshot`, it was alive, so the run could not have ended.

    `expired`: the grace ran out before the evidence was in. With no `snapshot`, the harness ended the hold itself.
    """

    call: int
    task_id: str
    began: Moment
    snapshot: Snapshot | None = None
    expired: bool = False


class Crash(Struct, frozen=True):
    """What a killed harness left, and what its status command then said."""

    snapshot: Snapshot
    status: Fetched | None = None
