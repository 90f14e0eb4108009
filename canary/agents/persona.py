"""What every persona shares. A persona turns steps into the bytes of one real CLI; it does no I/O."""

import contextlib
import functools
import json
import math
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Container, Generator
from typing import Any, NamedTuple

import msgspec

from canary.agents.ops import STDERR, STDOUT, Exit, Invocation, Op, Send, ServerCommand
from canary.model.history import Spent
from canary.model.scenario import Failure, Notice

Frame = dict[str, Any]

# Yields ops and is sent each one's reply. Returns the prompt, or None if it has already made the stub exit.
Opening = Generator[Op, Any, str | None]


class Arguments(NamedTuple):
    flags: dict[str, list[str]]
    words: list[str]

    def last(self, *names: str) -> str | None:
        return next((self.flags[name][-1] for name in names if self.flags.get(name)), None)

    def has(self, *names: str) -> bool:
        return any(name in self.flags for name in names)


def parse_arguments(argv: list[str], valued: Container[str], lists: Container[str] = ()) -> Arguments:
    """`valued` flags take one value and `lists` all words up to the next flag. Any other flag takes none."""
    parsed = Arguments({}, [])
    rest = argv[::-1]
    while rest:
        word = rest.pop()
        name, equals, value = word.partition("=")
        if word == "--":
            parsed.words.extend(rest[::-1])
            break
        if not _is_flag(word):
            parsed.words.append(word)
            continue
        values = parsed.flags.setdefault(name, [])
        if equals:
            values.append(value)
        elif name in valued and rest:
            values.append(rest.pop())
        elif name in lists:
            while rest and not _is_flag(rest[-1]):
                values.append(rest.pop())
    return parsed


@functools.cache
def _words(*texts: str) -> frozenset[str]:
    return frozenset(" ".join(texts).split())


@functools.lru_cache(maxsize=64)
def _is_flag(word: str) -> bool:
    """A prompt may begin with a dash, as a Markdown list or front matter does."""
    return word.startswith("-") and word.lstrip("-")[:1].isalpha() and not any(map(str.isspace, word.split("=")[0]))


class Persona(ABC):
    # The flags that it knows: those with one value, with a list, and with none.
    VALUED = LISTS = SWITCHES = ""

    def __init__(self, invocation: Invocation, rng: random.Random, sessions: dict[str, int], lenient: bool) -> None:
        self.invocation = invocation
        self.args = parse_arguments(invocation.argv, _words(self.VALUED), _words(self.LISTS))
        self.sessions = sessions  # All of this CLI's in the case, with the model requests that each has made.
        self.resumed = False
        self.talks_on = False  # It stays for more prompts after a result.
        self.prompt = ""
        self.verbose_by_setting = False  # The user's own settings say so, whatever the arguments do.
        self.tools: dict[str, list[str] | None] = {}  # By MCP server; None for one that failed.
        self.last_said: str | None = None
        self.requests = 0
        self.resets_at: int | None = None  # When its usage limit is over, if the scenario says.
        self.waived_refusal = False  # It went on where the real CLI would have refused the call.
        self.spent = Spent()  # What it has reported for the current prompt.
        unknown = sorted(self.args.flags.keys() - _words(self.SWITCHES, self.VALUED, self.LISTS))
        self.notes = [f"The stub accepted {invocation.agent} {flag}, a flag that it does not know." for flag in unknown]
        self._rng = rng
        self._lenient = lenient
        self._begun = False
        self.session = self.new_id()
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Set up its own state from `args`."""

    @abstractmethod
    def open(self) -> Opening:
        """Check the arguments and get the prompt, as the real CLI would."""

    def next_prompt(self) -> Opening:
        """After a result: another prompt for the same process, if the CLI takes any."""
        yield from ()
        return None

    def take(self, prompt: str) -> None:
        self.prompt, self.last_said, self.spent, self._begun = prompt, None, Spent(), False
        self.sessions.setdefault(self.session, 0)

    def begin(self) -> list[Op]:
        """The opening frames, once a prompt. A stub that only writes raw text and exits never sends them."""
        begun, self._begun = self._begun, True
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

    @abstractmethod
    def servers(self) -> dict[str, ServerCommand]:
        """The MCP servers on stdio that its arguments name."""

    @abstractmethod
    def start_mcp(self, server: str, tool: str, arguments: Frame) -> list[Op]: ...

    @abstractmethod
    def end_mcp(self, text: str, failed: bool) -> list[Op]: ...

    @abstractmethod
    def notice(self, kind: Notice) -> list[Op]: ...

    @abstractmethod
    def succeed(self, text: str, usage: bool = True) -> list[Op]: ...

    @abstractmethod
    def fail(self, name: Failure | None, text: str) -> list[Op]:
        """A real failure by name, with `text` added; or with no name, an API error that says only `text`."""

    @abstractmethod
    def replay(self, body: Frame, ending: str | None) -> list[Op]:
        """A recorded frame in the format that argv asked for. A success gets `ending` as its last line."""

    @staticmethod
    @abstractmethod
    def speaks(body: Frame) -> bool:
        """Whether a recorded frame is this CLI's."""

    @staticmethod
    @abstractmethod
    def ends(body: Frame) -> bool | None:
        """For a frame that ends a turn, whether the turn succeeded."""

    def refuses(self, complaint: str) -> bool:
        """Whether to refuse where the real CLI does. A lenient stub goes on, and the report says so."""
        if self._lenient:
            self.waived_refusal = True
            self.notes.append(f"The real {self.invocation.agent} would have refused a call: {complaint}")
        return not self._lenient

    def resume(self, session: str | None) -> bool:
        """Go on with that session, or with the latest. False if there is no such session."""
        self.resumed = True
        self.session = session or next(reversed(self.sessions), self.session)
        return not session or session in self.sessions or not self.refuses("it resumes a session that does not exist")

    def count_request(self) -> None:
        self.requests += 1
        self.sessions[self.session] += 1

    def flag_list(self) -> str:
        return " ".join(f"{self.SWITCHES} {self.VALUED} {self.LISTS}".split())

    def new_id(self) -> str:
        digits = f"{self._rng.getrandbits(128):032x}"
        return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"

    @staticmethod
    def each(ops: list[Op]) -> Generator[Op, Any, None]:
        """`yield from` would pass each reply on to the list, which cannot take one."""
        for op in ops:  # noqa: UP028
            yield op


def frame(body: object, said: str | None = None) -> Send:
    """Compact and raw UTF-8, as the real CLIs write it: some harnesses find fields by substring."""
    try:
        text = msgspec.json.encode(body).decode()
    except UnicodeEncodeError:
        text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return Send(STDOUT, text + "\n", said)


def time_of_reset(resets_at: int) -> tuple[str, str]:
    """As `6:12` and `AM`, in UTC. The real CLIs give whole minutes, so it is the first at which the limit is over."""
    clock = time.gmtime(math.ceil(resets_at / 60) * 60)
    return f"{clock.tm_hour % 12 or 12}:{clock.tm_min:02}", "AM" if clock.tm_hour < 12 else "PM"


def servers_in(tables: object) -> dict[str, ServerCommand]:
    """Both CLIs describe a server by `command`, `args` and `env`."""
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
