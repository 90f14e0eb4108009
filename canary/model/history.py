"""The history: all that the runner saw of one case, from outside. Checks read nothing else.

`Moment.seq` orders everything that happened. Times are for people, and for telling what is too fresh to demand.
"""

from typing import Literal

from msgspec import Struct

from canary.model.case import Io
from canary.model.profile import ProfileFile
from canary.model.scenario import Expect

Outcome = Literal[
    "success",  # It sent a success result, and did not take it back.
    "failure",
    "mixed",  # A success result, then a bad exit or none: either verdict is honest.
    "stopped",  # The engine ended it before it had a result.
]
Ending = Literal["exited", "hung", "runaway"]


class Moment(Struct, frozen=True, order=True):
    seq: int
    at_ms: int


class TaskFacts(Struct, frozen=True):
    """A task as the engine was told it. `deps` and `verify` are empty where the profile does not pass them on."""

    id: str
    cause: str
    expect: Expect = "done"
    failure_class: str | None = None
    deps: list[str] = []
    verify: list[str] = []  # Only commands that the scenario wrote, not the default.
    cause_in_verify: bool = False
    untold: bool = False  # The scenario gave it verify commands or dependencies that the engine was not given.
    scripted_seats: list[str] = []
    sentinel: bool = False


class Said(Struct, frozen=True):
    """Text that a stub has really written to one of its streams."""

    at: Moment
    text: str


class Call(Struct):
    """One start of a stub. A side call, or one that it could not place, has no task."""

    number: int
    agent: str
    argv: list[str]
    started: Moment
    task_id: str | None = None
    seat: str | None = None
    phase: Literal["coder", "review"] = "coder"  # What its seat is for, whatever the engine calls it.
    attempt: int = 1
    prompt: str = ""
    problem: str | None = None  # Why it played no task.
    said: list[Said] = []
    stream_ends: dict[str, str] = {}  # The last of what it wrote, by stream.
    cause_written: Moment | None = None
    hung: bool = False
    outcome: Outcome | None = None
    ended: Moment | None = None


class Printed(Struct, frozen=True):
    """Bytes from the engine's terminal, decoded."""

    at: Moment
    text: str


class Line(Struct, frozen=True):
    """A line as the screen shows it, with wraps joined. `at` is its last change."""

    at: Moment
    text: str
    finished: bool = True


class Fetched(Struct, frozen=True):
    """A file or a URL. `text` is None if it could not be had; `cut` if we read only its end."""

    where: str
    text: str | None
    problem: str | None = None
    cut: bool = False


class Look(Struct, frozen=True):
    """The evidence at one moment. The screen is read first, so a record that was written before its line is in."""

    at: Moment
    lines: list[Line] = []
    journals: list[Fetched] = []
    transcripts: dict[str, list[Fetched]] = {}  # By task.
    logs: dict[str, Fetched] = {}  # By the path that a failure block gave.


class Hold(Struct):
    """A stub that waited. Until `look`, it was alive, so the run could not have ended.

    `expired`: the grace ran out before the evidence was in. With no `look`, the engine ended the hold itself.
    """

    call: int
    task_id: str
    began: Moment
    look: Look | None = None
    expired: bool = False


class History(Struct):
    profile: ProfileFile
    io: Io = "pipe"
    version: Literal[1] = 1
    isolated: bool = False
    time_limit_s: float | None = None
    argv: list[str] = []
    tasks: list[TaskFacts] = []
    calls: list[Call] = []
    holds: list[Hold] = []
    printed: list[Printed] = []
    ending: Ending | None = None
    ending_detail: str | None = None
    exit_code: int | None = None
    abandoned: list[int] = []  # The calls that were still working when the engine exited.
    last_look: Look | None = None
