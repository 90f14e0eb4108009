"""What passes between the core and whoever drives it: inputs in, effects out."""

from typing import Literal, NamedTuple

from msgspec import Struct

from canary.engine.core.errors import RunplanError
from canary.engine.core.events import Event

Stream = Literal["stdout", "stderr"]


class Now(NamedTuple):
    """Records and expiry go by the wall clock. Time limits go by the monotonic one, which a suspend does not move."""

    wall_ms: int
    mono_ms: int


# Inputs. A task has at most one effect outstanding, so its id names the reply.


class Tick(Struct, frozen=True):
    pass


class Interrupt(Struct, frozen=True):
    reason: str


class Spawned(Struct, frozen=True):
    task_id: str
    pid: int


class Output(Struct, frozen=True):
    task_id: str
    stream: Stream
    data: bytes


class Tapped(Struct, frozen=True):
    """One line from the tap on an agent's MCP server."""

    task_id: str
    server: str
    line: bytes


class Exited(Struct, frozen=True):
    """The process and all that it started are gone. `code` is negative for a signal, None if it never started."""

    task_id: str
    code: int | None
    error: str | None = None


class GitDone(Struct, frozen=True):
    task_id: str
    commit: str
    files: str = ""


class GitRefused(Struct, frozen=True):
    task_id: str
    output: str


class Approve(Struct, frozen=True):
    request_id: str
    approval_id: str
    revoke: bool = False
    amount_usd: float | None = None


class Annotate(Struct, frozen=True):
    request_id: str
    author: str
    text: str
    about: str | None = None
    key: str | None = None


Input = Tick | Interrupt | Spawned | Output | Tapped | Exited | GitDone | GitRefused | Approve | Annotate


# Effects, to be carried out in order.


class Emit(Struct, frozen=True):
    """Append to the journal, then offer to the display."""

    record: Event


class Write(Struct, frozen=True):
    """Add text to a file, or with `fresh`, start it."""

    path: str
    text: str
    fresh: bool = False


class Spawn(Struct, frozen=True):
    task_id: str
    branch: str
    argv: list[str]
    env: dict[str, str]
    stdin: str = ""
    merge_streams: bool = False
    taps: dict[str, str] = {}  # By server, the FIFO to make and to read.


class Stop(Struct, frozen=True):
    task_id: str


class Prepare(Struct, frozen=True):
    """Make a worktree from all that has landed."""

    task_id: str
    branch: str


class Commit(Struct, frozen=True):
    task_id: str
    branch: str
    base_commit: str
    message: str


class Land(Struct, frozen=True):
    task_id: str
    branch: str
    commit: str


class Retire(Struct, frozen=True):
    """Remove a settled task's worktree. With `keep`, its work stays on its branch. There is no reply."""

    task_id: str
    branch: str
    keep: bool


class Answer(Struct, frozen=True):
    """The reply to `Approve` or `Annotate`: the record that stands for it, or why there is none."""

    request_id: str
    outcome: Event | RunplanError


Effect = Emit | Write | Spawn | Stop | Prepare | Commit | Land | Retire | Answer
