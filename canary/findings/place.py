"""Where in a harness's source a finding points, and the clues from which that is found."""

from typing import Literal

from msgspec import Struct

PlaceKind = Literal["prints", "raises", "runs-step", "starts-agent"]


class Frame(Struct, frozen=True):
    """One line of a stack trace, with its path as that gives it."""

    path: str
    line: int
    column: int = 0  # It tells where in the one line of a minified file.


class Clue(Struct, frozen=True):
    """It is not masked, and never leaves the process that runs the cases."""

    printed: str = ""  # The harness's line that the finding rests on.
    own_words: tuple[str, ...] = ()  # Those of that line that are no agent's.
    frames: tuple[Frame, ...] | None = None  # Of a crash, the innermost first. With none known, it has no place.
    step: tuple[str, ...] = ()  # The words of the command that failed.
    is_about_the_call: bool = True  # If so, the line that starts the agent will do where no other is found.


class Location(Struct, frozen=True):
    file: str  # Relative to the project where it lies in that, and else absolute.
    line: int


class Place(Struct, frozen=True):
    location: Location
    path: str  # Absolute.
    source: str  # That line of the file.
    kind: PlaceKind
