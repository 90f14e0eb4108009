"""A profile: how to start an engine and how to read it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Seconds = Annotated[float, Meta(gt=0, le=3600)]
Command = Annotated[list[str], Meta(min_length=1)]


class Agent(Struct, frozen=True, omit_defaults=True):
    says_done: str | None = None
    says_failed: str | None = None
    side_calls: list[str] = []
    after_success: list[str] = []
    seat_env: str | None = None
    review_seats: list[str] = field(default_factory=lambda: ["review"])


class Terminal(Struct, frozen=True, omit_defaults=True):
    success: str | None = None
    block: str | None = None


class Transcript(Struct, frozen=True, omit_defaults=True):
    files: list[str] = []
    url: str | None = None


class LineMapping(Struct, frozen=True, omit_defaults=True):
    """Printed lines that match `pattern` need a record with its named groups and with the fields of `record`."""

    pattern: str
    record: dict[str, str | int | bool] = {}
    recap: bool = False


class Journal(Struct, frozen=True, omit_defaults=True):
    path: str
    format: Literal["text", "jsonl"] = "text"
    ignore: list[str] = []
    lines: list[LineMapping] = []


class ProfileFile(Struct, frozen=True, omit_defaults=True):
    version: Literal[1]
    name: Annotated[str, Meta(min_length=1)]
    command: Command
    work: Literal["tasks", "iterations"]
    timeout_args: list[str] | None = None
    grace_s: Seconds = 2.0
    max_gap_s: Seconds = 10.0
    fail_fast: bool = False
    no_skips: list[str] = []
    install: str | None = None
    env: dict[str, str] = {}
    setup: list[Command | str] = []
    files: dict[str, str] = {}
    agent: Agent = Agent()
    terminal: Terminal = Terminal()
    transcript: Transcript | None = None
    journal: Journal | None = None


class Profile(Struct, frozen=True):
    """A loaded profile. `given_as` is what a user passes to `--engine` to get it again."""

    given_as: str
    path: str
    file: ProfileFile
