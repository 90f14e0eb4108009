"""A scenario: the tasks of one story, what their stubs do, and what is expected. It names no engine."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

SENTINEL = "sentinel"
TOKENS = ("cause", "note")
SECONDS_MAX = 600

Seconds = Annotated[float, Meta(ge=0, le=SECONDS_MAX)]
Expect = Literal["done", "blocked"]


class Step(Struct, frozen=True, omit_defaults=True):
    """One action. `text` goes with `write` and `result`; `times` repeats a `say`, `stdout` or `stderr`."""

    say: Annotated[str, Meta(description="Says the text, in the dialect that argv asked for.")] | None = None
    stdout: Annotated[str, Meta(description="Writes the text to stdout as it is, with no newline added.")] | None = None
    stderr: Annotated[str, Meta(description="The same, to stderr.")] | None = None
    write: Annotated[str, Meta(description="Writes `text` to this file, as a tool call.")] | None = None
    sleep: Annotated[Seconds, Meta(description="Is silent for this many seconds.")] | None = None
    hold: Annotated[bool | str, Meta(description="Waits while the runner looks for evidence.")] | None = None
    hang: Annotated[bool, Meta(description="Never goes on: the engine must stop it.")] | None = None
    result: (
        Annotated[
            Literal["success", "error", "declined"],
            Meta(description="Ends the turn with `text`. `declined` is a normal end that says the work is not done."),
        ]
        | None
    ) = None
    exit: Annotated[int, Meta(ge=0, le=255, description="Exits with this code, sending no result.")] | None = None
    signal: Annotated[Literal["kill", "term", "segv"], Meta(description="Dies of this signal.")] | None = None
    text: str | None = None
    times: Annotated[int, Meta(ge=1, le=1 << 22)] | None = None

    @property
    def actions(self) -> list[str]:
        return [name for name in ACTIONS if getattr(self, name) is not None]


ACTIONS = tuple(name for name in Step.__struct_fields__ if name not in ("text", "times"))


class When(Struct, frozen=True, omit_defaults=True):
    """Other steps for one seat, one attempt, or both."""

    steps: list[Step] = []
    seat: str | None = None
    attempt: Annotated[int, Meta(ge=1)] | None = None


class Task(Struct, frozen=True, omit_defaults=True):
    """`None` means that the file is silent, so that a plan's task of the same id, or the default, applies."""

    id: str
    desc: str | None = None
    deps: list[str] | None = None
    wave: int | None = None
    files: list[str] | None = None
    verify: list[str] | str | None = None
    steps: list[Step] | None = None
    expect: Expect = "done"
    failure_class: str | None = field(default=None, name="class")
    match: str | None = None
    when: list[When] = []

    @property
    def paths(self) -> list[str]:
        return [f"{self.id}.txt"] if self.files is None else self.files

    @property
    def commands(self) -> list[str]:
        return [self.verify] if isinstance(self.verify, str) else self.verify or []


class ScenarioFile(Struct, frozen=True, omit_defaults=True):
    version: Literal[1]
    title: str = ""
    tags: list[str] = []
    source: str | None = None
    plan: str | None = None
    sentinel: bool = True
    seconds: Annotated[float, Meta(gt=0, le=SECONDS_MAX)] | None = None
    task: list[Task] = []


class Scenario(Struct, frozen=True):
    """A loaded scenario. Its `file` has the plan's tasks merged in, so it stands alone."""

    name: str
    path: str
    file: ScenarioFile
