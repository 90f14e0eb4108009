"""What every persona shares. A persona turns steps into the bytes of one real CLI; it does no I/O."""

import contextlib
import json
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from canary.agents.arguments import Flags, parse_arguments
from canary.agents.ops import STDERR, STDOUT, Exit, Invocation, Op, Send, ServerCommand
from canary.agents.usage_limit import Reset
from canary.history import Spent
from canary.spec import Failure
from canary.spec.scenario import Notice

Frame = dict[str, Any]

# Yields ops and is sent each one's reply. Returns the prompt, or None if it has already made the stub exit.
Opening = Generator[Op, Any, str | None]
# Like an opening, but it returns why the real CLI would not start, if it would not.
Inspection = Generator[Op, Any, str | None]


@dataclass
class Session:
    """A conversation, which a later call may resume."""

    requests: int = 0  # To the model.
    messages: list[tuple[Literal["user", "agent"], str]] = field(default_factory=list)


Sessions = dict[str, Session]


class Answer(NamedTuple):
    """All that a call with no prompt does."""

    stdout: str = ""
    stderr: str = ""
    code: int = 0

    def ops(self) -> list[Op]:
        sends = [Send(fd, text + "\n") for fd, text in ((STDOUT, self.stdout), (STDERR, self.stderr)) if text]
        return [*sends, Exit(self.code)]


class Query(NamedTuple):
    """A call that is no prompt, such as `--version` or `auth status`."""

    about: str
    answer: Answer
    failed: Answer = Answer(stderr="Error: the command failed.", code=1)


class Control(NamedTuple):
    """What a request on stdin comes to, that is no prompt."""

    answer: Send
    interrupts: bool


class TurnInterrupted(Exception):
    """Is thrown into the ops of a stub that talks on stdin."""


class Persona(ABC):
    FLAGS = Flags()
    VERSION_FLAG, VERSION_LINE, USAGE = "-v", "", ""
    IS_A_TURN = False  # One turn of a long-lived agent: it has one result, and no exit code.
    IS_BILLED_BY_STEP = False  # It reports usage as it goes, and not only with its result.
    FAILS_BEFORE_OPENING: tuple[Failure, ...] = ("unknown-session", "refuses-to-start")

    def __init__(self, invocation: Invocation, rng: random.Random, sessions: Sessions, lenient: bool) -> None:
        self.invocation = invocation
        self.args = parse_arguments(invocation.argv, self.FLAGS)
        self.sessions = sessions  # All of this CLI's in the case.
        self.cwd = invocation.cwd  # Where it works.
        self.resumed = False
        self.talks_on = False  # It stays for more prompts after a result.
        self.prompt = ""
        self.schema: Frame | None = None  # What its reply must fit.
        self.cut_inside: str | None = None  # Text that it streams is sent in two chunks, cut inside this.
        self.answers_in_frames = self.IS_A_TURN  # In JSON, and not as plain text.
        self.failure_exit_code = 1
        self.verbose_by_setting = False  # The user's own settings say so, whatever the arguments do.
        self.tools: dict[str, list[str] | None] = {}  # By MCP server; None for one that failed.
        self.last_said: str | None = None
        self.requests = 0
        self.reset: Reset | None = None  # When its usage limit is over, if the scenario says.
        self.lenient = lenient  # It goes on where the real CLI would refuse the call.
        self.refusal: str | None = None  # The first, of the current call.
        self.has_made_up_a_session = False
        self.spent = Spent()  # What it has reported for the current prompt.
        unknown_flags = sorted(flag for flag in self.args.flags if not self.FLAGS.includes(flag))
        self.unknown_flags = [] if self.IS_A_TURN else unknown_flags
        self.notes = [
            f"The stub accepted {invocation.agent} {flag}, a flag that it does not know." for flag in self.unknown_flags
        ]
        self.begun = False  # Its opening frames have gone out.
        self._rng = rng
        self.session = self.new_id()
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Set up its own state from `args`."""

    def query(self) -> Query | None:
        """What the arguments ask for, if it is no prompt."""
        if self.VERSION_LINE and self.args.has("--version", self.VERSION_FLAG):
            return Query("the version", Answer(self.VERSION_LINE))
        if self.USAGE and self.args.has("--help", "-h"):
            return Query("help", Answer(f"Usage: {self.USAGE}\n\n{' '.join(self.FLAGS.names)}"))
        return self.subcommand()

    def subcommand(self) -> Query | None:
        return None

    @abstractmethod
    def open(self) -> Opening:
        """Check the arguments and get the prompt, as the real CLI would."""

    def next_prompt(self) -> Opening:
        """After a result: another prompt for the same process, if the CLI takes any."""
        yield from ()
        return None

    def control(self, line: str) -> Control | None:
        """If the line is such a request."""
        return None

    def cancelled(self) -> list[Op]:
        """The end of a turn that the harness has interrupted or cancelled."""
        return []

    def take(self, prompt: str) -> None:
        self.prompt, self.last_said, self.spent, self.begun = prompt, None, Spent(), False
        self.sessions.setdefault(self.session, Session())

    def begin(self) -> list[Op]:
        """The opening frames, once a prompt. A stub that only writes raw text and exits never sends them."""
        begun, self.begun = self.begun, True
        return [] if begun else self.opening_frames()

    @abstractmethod
    def opening_frames(self) -> list[Op]: ...

    @abstractmethod
    def say(self, text: str) -> list[Op]: ...

    @abstractmethod
    def write(self, path: str, text: str) -> list[Op]: ...

    @abstractmethod
    def deny(self, path: str) -> list[Op]: ...

    @abstractmethod
    def start_tool(self, command: str) -> list[Op]: ...

    @abstractmethod
    def end_tool(self, output: str) -> list[Op]: ...

    def ask(self, command: str, same_id: bool) -> Generator[Op, Any, None]:
        """Run a command that needs the harness's permission. A CLI that has no way to ask just runs it."""
        yield from self.each([*self.start_tool(command), *self.end_tool("")])

    def servers(self) -> dict[str, ServerCommand]:
        """The MCP servers on stdio that the harness has named."""
        return {}

    def start_mcp(self, server: str, tool: str, arguments: Frame) -> list[Op]:
        return self.start_tool(f"{server}/{tool}")

    def end_mcp(self, text: str, failed: bool) -> list[Op]:
        return self.end_tool(text)

    @abstractmethod
    def notice(self, kind: Notice) -> list[Op]: ...

    @abstractmethod
    def succeed(self, text: str, usage: bool = True) -> list[Op]: ...

    def succeed_with(self, value: object, usage: bool = True) -> list[Op]:
        """With a value for the harness's schema."""
        return self.succeed(compact(value), usage)

    @abstractmethod
    def fail(self, name: Failure | None, text: str) -> list[Op]:
        """A real failure by name, with `text` added; or with no name, an API error that says only `text`."""

    def replay(self, body: Frame, ending: str | None) -> list[Op]:
        """A recorded frame in the format that argv asked for. A success gets `ending` as its last line."""
        return [frame(body)]

    @staticmethod
    def speaks(body: Frame) -> bool:
        """Whether a recorded frame is this CLI's."""
        return False

    @staticmethod
    def ends(body: Frame) -> bool | None:
        """For a recorded frame that ends a turn, whether the turn succeeded."""
        return None

    def chunks(self, text: str) -> list[str]:
        """The text as a CLI that streams would send it."""
        if self.cut_inside is None:
            return [text]
        start = text.rfind(self.cut_inside) if self.cut_inside else -1
        at = start + len(self.cut_inside) // 2 if start >= 0 else len(text) // 2
        return [text[:at], text[at:]]

    def mistake_in_request(self) -> str | None:
        """Why the model's API would refuse what the CLI has taken."""
        return None

    def refuses(self, complaint: str) -> bool:
        """Whether to refuse where the real CLI does."""
        self.refusal = self.refusal or complaint
        return not self.lenient

    def resume(self, session: str | None) -> bool:
        """Go on with that session, or with the latest. False if there is no such session.

        That is no mistake of the harness's: its folder may name a session that only the user's own machine has.
        """
        self.resumed = True
        self.session = session or next(reversed(self.sessions), self.session)
        if not session or session in self.sessions:
            return True
        if self.lenient:
            self.has_made_up_a_session = True
            self.notes.append(f"The stub of {self.invocation.agent} resumed a session that does not exist.")
        return self.lenient

    def count_request(self) -> None:
        self.requests += 1
        self.sessions[self.session].requests += 1

    def unplayed(self, command: str) -> Query:
        """A subcommand that the stub does not imitate. A role can give its answer."""
        self.notes.append(f"The stub answered `{self.invocation.agent} {command}` with nothing, and exit 0.")
        return Query(f"`{command}`", Answer())

    def new_id(self) -> str:
        return new_id(self._rng)

    @staticmethod
    def each(ops: list[Op]) -> Generator[Op, Any, None]:
        """`yield from` would pass each reply on to the list, which cannot take one."""
        for op in ops:  # noqa: UP028
            yield op


def new_id(rng: random.Random) -> str:
    digits = f"{rng.getrandbits(128):032x}"
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"


def compact(value: object) -> str:
    """With no spaces, and in raw UTF-8, as the real CLIs write it: some harnesses find fields by substring."""
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def frame(body: object, said: str | None = None) -> Send:
    return Send(STDOUT, compact(body) + "\n", said)


def time_of_reset(reset: Reset) -> tuple[str, str]:
    """As `6:12` and `AM`. The real CLIs give whole minutes, so it is the first at which the limit is over."""
    clock = datetime.fromtimestamp(math.ceil(reset.at / 60) * 60, ZoneInfo(reset.zone) if reset.zone else UTC)
    return f"{clock.hour % 12 or 12}:{clock.minute:02}", "AM" if clock.hour < 12 else "PM"


def servers_in(tables: object) -> dict[str, ServerCommand]:
    """The CLIs describe a server by `command`, `args` and `env`."""
    if not isinstance(tables, dict):
        return {}
    found = {}
    for name, table in tables.items():
        with contextlib.suppress(msgspec.ValidationError):
            given = msgspec.convert(table, _ServerTable)
            found[name] = ServerCommand([given.command, *given.args], given.env)
    return found


class _ServerTable(msgspec.Struct):
    command: str
    args: list[str] = []
    env: dict[str, str] = {}


def leave(text: str, code: int) -> Opening:
    """Print one message and exit, with no prompt taken."""
    yield Send(STDERR if code else STDOUT, text + "\n")
    yield Exit(code)
    return None
