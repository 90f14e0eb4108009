"""The few things that a stub process can be told to do, and what it tells us about its start."""

from typing import Literal

from msgspec import Struct

from canary.spec.scenario import Child, Trigger

STDOUT, STDERR = 1, 2
REDIRECTED = "CANARY_REDIRECTED"  # Set for a stub that runs in place of a real agent.


class Invocation(Struct, frozen=True):
    agent: str
    argv: list[str]
    env: dict[str, str]
    cwd: str
    stdin_is_terminal: bool = False
    in_repository: bool = True


class Op(Struct, frozen=True):
    """One thing that a stub process is told to do."""


class Send(Op, frozen=True):
    """Write to a stream. `said` is the agent's own text in it, as a transcript should keep it."""

    fd: int
    text: str
    said: str | None = None
    is_half: bool = False  # The rest of the line follows, and no other turn of the process may write before it.


class AwaitReader(Op, frozen=True):
    """Wait until all that was written to a stream has been read. A reader that once took too long is left alone."""

    fd: int
    patience_s: float = 2.0


class ReadStdin(Op, frozen=True):
    """Read to the end, or until `stop_at` has come. With `patience_s`, give up if nothing at all has come by then."""

    patience_s: float | None = None
    stop_at: str | None = None


class ReadLine(Op, frozen=True):
    """The reply is empty at the end of stdin."""

    is_for_permission: bool = False


class ReadFile(Op, frozen=True):
    """The reply is its text, which for a folder is empty; or None if it cannot be read."""

    path: str


class Listen(Op, frozen=True):
    """From now on, pass on all that comes on stdin, unasked."""


class AwaitAnswer(Op, frozen=True):
    """Nothing is sent to the stub. The reply is the line with which the harness answers the turn's request."""


class EndTurn(Op, frozen=True):
    """Nothing is sent to the stub, whose process lives on."""


class StartChild(Op, frozen=True):
    kind: Child


class WriteFile(Op, frozen=True):
    path: str
    text: str
    is_asked_for: bool = False  # The harness has named the file, for the agent's reply. Any other is made-up work.


class RemoveFile(Op, frozen=True):
    path: str


class RunCommand(Op, frozen=True):
    """The reply is what it printed. A bad exit ends the case without a verdict, unless it `may_fail`."""

    argv: list[str]
    may_fail: bool = False
    cwd: str | None = None
    is_ours: bool = False  # It runs without the scenario's `env`, and without the stand-ins for tools.


class ServerCommand(Struct, frozen=True):
    """How to start an MCP server, as the harness described it."""

    argv: list[str]
    env: dict[str, str]


class Talk(Op, frozen=True):
    """Send `text` to a server, which is started if need be. The reply is its next line, or "" if it has none."""

    name: str
    server: ServerCommand
    text: str
    patience_s: float = 60.0


class Listed(Op, frozen=True):
    """For the record alone: nothing is sent to the stub."""

    name: str
    tools: list[tuple[str, str]] | None


class RunReal(Op, frozen=True):
    """Become the program of this name that PATH has behind ours."""

    name: str


class Exit(Op, frozen=True):
    code: int


class Die(Op, frozen=True):
    signal: str


class Pause(Op, frozen=True):
    """Nothing is sent to the stub meanwhile. A `hold` lasts until the runner ends it, a `hang` for ever."""

    kind: Literal["sleep", "hold", "hang"]
    seconds: float = 0.0
    text: str = ""  # What a hanging stub keeps writing.
    trigger: Trigger | None = None  # What the runner does to the harness when a hold ends.
