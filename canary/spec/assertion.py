"""What a scenario itself says must be so: an entry of `[[assert]]`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

SUBJECTS = ("exit", "calls", "screen", "prompt", "argv", "env", "file", "command", "waited_s")
OF_A_CALL = ("prompt", "argv", "env")
REGEX_KEYS = ("screen", *OF_A_CALL, "matches")
WHOSE = ("task", "role", "tool")


class Span(Struct, frozen=True, omit_defaults=True):
    """In seconds."""

    min: Annotated[float, Meta(ge=0)] | None = None
    max: Annotated[float, Meta(ge=0)] | None = None


class Assertion(Struct, frozen=True, omit_defaults=True):
    """One of `SUBJECTS`, and the keys that narrow it down."""

    exit: Annotated[int, Meta(ge=0, le=255)] | None = None
    calls: Annotated[int, Meta(ge=0)] | None = None
    screen: str | None = None
    prompt: str | None = None
    argv: str | None = None
    env: str | None = None
    file: str | None = None
    command: str | None = None
    waited_s: Span | None = None

    matches: str | None = None
    call: Annotated[int, Meta(ge=1)] | None = None
    task: str | None = None
    role: str | None = None
    tool: str | None = None
    is_negated: bool = field(default=False, name="not")
    at: Literal["end", "hold"] = "end"

    @property
    def subjects(self) -> list[str]:
        return [key for key in SUBJECTS if getattr(self, key) is not None]

    @property
    def regexes(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in REGEX_KEYS if getattr(self, key) is not None}

    @property
    def asks_for_error_exit(self) -> bool:
        return self.exit is not None and (self.exit == 0) == self.is_negated

    @property
    def may_come_undone(self) -> bool:
        """What is absent may yet appear, and a count may yet grow. So a hold does not end early for these."""
        return self.is_negated or self.calls is not None
