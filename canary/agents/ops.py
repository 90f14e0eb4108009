"""The few things that a stub process can be told to do, and what it tells us about its start."""

from dataclasses import dataclass
from typing import Literal

from canary.model.scenario import Act, Child

STDOUT, STDERR = 1, 2


@dataclass(frozen=True, slots=True)
class Invocation:
    agent: str
    argv: list[str]
    env: dict[str, str]
    cwd: str
    stdin_is_terminal: bool = False
    in_repository: bool = True


@dataclass(frozen=True, slots=True)
class Send:
    """Write to a stream. `said` is the agent's own text in it, as a transcript should keep it."""

    fd: int
    text: str
    said: str | None = None


@dataclass(frozen=True, slots=True)
class ReadStdin:
    """Read to the end, or until `stop_at` has come. With `patience_s`, give up if nothing at all has come by then."""

    patience_s: float | None = None
    stop_at: str | None = None


@dataclass(frozen=True, slots=True)
class ReadLine:
    pass


@dataclass(frozen=True, slots=True)
class StartChild:
    kind: Child


@dataclass(frozen=True, slots=True)
class WriteFile:
    path: str
    text: str


@dataclass(frozen=True, slots=True)
class RunCommand:
    argv: list[str]


@dataclass(frozen=True, slots=True)
class Server:
    """An MCP server, as the engine described it."""

    argv: list[str]
    env: dict[str, str]


@dataclass(frozen=True, slots=True)
class Talk:
    """Send `text` to a server, which is started if need be. The reply is its next line, or "" if it has none."""

    name: str
    server: Server
    text: str
    patience_s: float = 60.0


@dataclass(frozen=True, slots=True)
class Listed:
    """For the record alone: nothing is sent to the stub."""

    name: str
    tools: list[tuple[str, str]] | None


@dataclass(frozen=True, slots=True)
class Exit:
    code: int


@dataclass(frozen=True, slots=True)
class Die:
    signal: str


@dataclass(frozen=True, slots=True)
class Pause:
    """Nothing is sent to the stub meanwhile. A `hold` lasts until the runner ends it, a `hang` for ever."""

    kind: Literal["sleep", "hold", "hang"]
    seconds: float = 0.0
    text: str = ""  # What a hanging stub keeps writing.
    then: tuple[Act, ...] = ()  # What the runner does to the engine when a hold ends.


Op = Send | ReadStdin | ReadLine | StartChild | WriteFile | RunCommand | Talk | Listed | Exit | Die | Pause
