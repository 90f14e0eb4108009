"""One call of a stub, by the stub's own account: what it was asked, what it played, and what came of that."""

from typing import Any, Literal

from msgspec import Struct, field

from canary.history.moment import Moment
from canary.spec import Failure
from canary.spec.scenario import Tool

CallOutcome = Literal[
    "success",  # It sent a success result, and did not take it back.
    "failure",
    "mixed",  # A success result, then a bad exit or none: either verdict is honest.
    "stopped",  # The harness ended it before it had a result.
]
Purpose = Literal[
    "task",
    "role",
    "query",  # It had no prompt, and asked for something such as the version.
    "closing",  # A loop had heard its marker, and asked for something else.
    "unplaced",  # Its prompt names no task or, in a loop, is unlike those of the healthy twin.
]
# Where an agent wrote something: in the reply that its CLI gives, as raw text beside that, or on stderr.
Channel = Literal["reply", "stdout", "stderr"]
# Why a stub could not go on: a stream that nobody read, an answer that never came, or its own hang.
Stuck = Literal["stdout", "stderr", "permission", "stdin", "terminal", "hang"]


class Said(Struct, frozen=True):
    """Text that a stub has really written to one of its streams."""

    at: Moment
    text: str


class Spent(Struct, frozen=True):
    """Usage as it really was, with nothing counted twice. `input_tokens` excludes the cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float = 0.0
    reported: bool = False

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.cost_usd + other.cost_usd,
            self.reported or other.reported,
        )


class Listing(Struct, frozen=True):
    """What a stub got from an MCP server: each tool's name and description, or None if the server failed."""

    at: Moment
    server: str
    tools: list[tuple[str, str]] | None


class Asked(Struct):
    """How the harness called a stub."""

    program: str
    argv: list[str] = []
    prompt: str = ""
    env: dict[str, str] = {}  # Only where the scenario asserts something of it.
    seat: str | None = None
    protocol: str | None = None  # Of a long-lived agent, of which the call is one turn.
    in_frames: bool = False  # It asked for JSON, in which a last frame tells that the reply is whole.
    schema: dict[str, Any] | None = None  # For the reply. Only in the survey.
    resumes: bool = False  # It goes on with an earlier session.
    prompt_cut: bool = False
    unattached: list[str] = []  # MCP servers that the steps use, and that the harness did not give it.
    was_redirected: bool = False  # The harness meant to start a real agent, by its path.


class Played(Struct):
    """What the stub meant, as its steps say."""

    failure: Failure | None = None  # Of the real CLI's.
    declined: bool = False  # It ended normally, and said that it could not do the work.
    unmarked: bool = False  # It ended normally, and without the completion marker.
    said_marker: bool = False  # It ended with the completion marker, and meant it.
    echoed_marker: bool = False  # It spoke the completion marker without meaning it.
    warned_of_limit: bool = False
    limit_resets_ms: int | None = None  # When the usage limit that it met is over.
    spins: bool = False  # It hangs, but not in silence.
    replayed: bool = False  # Its frames were recorded, so its usage is not known.
    spent: Spent = Spent()
    spent_in_part: bool = False  # It reported usage step by step, and came to no result.


class Written(Struct):
    """What really went out on its stdout and stderr."""

    said: list[Said] = []
    lines: list[str] = []  # The first distinct ones of both streams, to tell them from the harness's own.
    stream_ends: dict[str, str] = {}  # The last of what it wrote, by stream.
    raw: list[str] = []  # The ends of its `stdout` and `stderr` steps.
    cause_at: Moment | None = None
    cause_in: Channel | None = None
    is_utf8: bool = True
    line_chars_max: int = 0
    has_secret: bool = False


class Effects(Struct):
    """What it did beside writing."""

    files: dict[str, str] = {}  # The text of each file that it wrote as its work.
    removed: list[str] = []
    children: list[int] = []
    ran_commands: bool = False  # Those of `run` steps, which may leave children too.
    listings: list[Listing] = []


class ScriptedRole(Struct, frozen=True):
    """Of a call that a role of the scenario has answered, and not one of the profile."""

    cause: str
    is_optional: bool


class Call(Struct):
    """One prompt given to a stub, or one start of a stub that got none."""

    number: int
    started: Moment
    asked: Asked
    purpose: Purpose | None = None  # None: it never had a prompt.
    task_id: str | None = None
    role: str | None = None
    scripted_role: ScriptedRole | None = None
    phase: Literal["coder", "review"] = "coder"  # What its seat is for, whatever the harness calls it.
    attempt: int = 1
    problem: str | None = None  # Why it played no task, in words for a person.
    refusal: str | None = None  # Why the real CLI does not take it, in its words. A lenient stub goes on.
    played: Played = field(default_factory=Played)
    written: Written = field(default_factory=Written)
    effects: Effects = field(default_factory=Effects)
    hung: Moment | None = None
    told_to_stop: Moment | None = None  # When it first got a signal that it ignores.
    answered: Moment | None = None  # When its first result had gone out.
    ended: Moment | None = None
    outcome: CallOutcome | None = None
    exit_code: int | None = None  # Only if it exited by itself.
    stuck_on: Stuck | None = None  # When the harness was found to hang.
    was_abandoned: bool = False  # It was still going when the harness exited, or when we ended the case.
    notes: list[str] = []

    # These three are public: users' own tests read them, through the `canary_stubs` fixture.

    @property
    def agent(self) -> str:
        return self.asked.program

    @property
    def argv(self) -> list[str]:
        return self.asked.argv

    @property
    def prompt(self) -> str:
        return self.asked.prompt

    @property
    def persona(self) -> str:
        """Its name in a scenario's `agents`."""
        return self.asked.protocol or self.asked.program

    @property
    def failed(self) -> bool:
        """By itself, or by hanging until it was stopped."""
        return self.outcome == "failure" or (self.outcome == "stopped" and self.hung is not None)

    @property
    def may_be_called_done(self) -> bool:
        return self.outcome in ("success", "mixed")

    @property
    def may_be_called_failed(self) -> bool:
        return self.outcome != "success" or self.played.declined

    def was_running_at(self, moment: Moment) -> bool:
        return self.started < moment and not (self.ended and self.ended < moment)


class ToolCall(Struct, frozen=True):
    """A call of another program for which we stood in."""

    started: Moment
    asked: Asked
    exit: int | None  # None: the real program ran.
    entry: Tool | None = None  # The scenario's that answered, with its tokens planted.
