"""What passes between the core and whoever drives it: inputs in, effects out."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from canary.engine.core.errors import RunplanError
from canary.engine.core.events import Event

Stream = Literal["stdout", "stderr"]


class Now(NamedTuple):
    """Records and expiry go by the wall clock. Time limits go by the monotonic one, which a suspend does not move."""

    wall_ms: int
    mono_ms: int


# Inputs. A task has at most one effect outstanding, so its id names the reply.


@dataclass(frozen=True, slots=True)
class Tick:
    pass


@dataclass(frozen=True, slots=True)
class Interrupt:
    reason: str


@dataclass(frozen=True, slots=True)
class Spawned:
    task_id: str
    pid: int


@dataclass(frozen=True, slots=True)
class Output:
    task_id: str
    stream: Stream
    data: bytes


@dataclass(frozen=True, slots=True)
class Tapped:
    """One line from the tap on an agent's MCP server."""

    task_id: str
    server: str
    line: bytes


@dataclass(frozen=True, slots=True)
class Exited:
    """The process and all that it started are gone. `code` is negative for a signal, None if it never started."""

    task_id: str
    code: int | None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class GitDone:
    task_id: str
    commit: str
    files: str = ""


@dataclass(frozen=True, slots=True)
class GitRefused:
    task_id: str
    output: str


@dataclass(frozen=True, slots=True)
class Approve:
    request_id: str
    approval_id: str
    revoke: bool = False
    amount_usd: float | None = None


@dataclass(frozen=True, slots=True)
class Annotate:
    request_id: str
    author: str
    text: str
    about: str | None = None
    key: str | None = None


Input = Tick | Interrupt | Spawned | Output | Tapped | Exited | GitDone | GitRefused | Approve | Annotate


# Effects, to be carried out in order.


@dataclass(frozen=True, slots=True)
class Emit:
    """Append to the journal, then offer to the display."""

    record: Event


@dataclass(frozen=True, slots=True)
class Write:
    """Add text to a file, or with `fresh`, start it."""

    path: str
    text: str
    fresh: bool = False


@dataclass(frozen=True, slots=True)
class Spawn:
    task_id: str
    branch: str
    argv: list[str]
    env: dict[str, str]
    stdin: str = ""
    merge_streams: bool = False
    taps: dict[str, str] = field(default_factory=dict)  # By server, the FIFO to make and to read.


@dataclass(frozen=True, slots=True)
class Stop:
    task_id: str


@dataclass(frozen=True, slots=True)
class Prepare:
    """Make a worktree from all that has landed."""

    task_id: str
    branch: str


@dataclass(frozen=True, slots=True)
class Commit:
    task_id: str
    branch: str
    base_commit: str
    message: str


@dataclass(frozen=True, slots=True)
class Land:
    task_id: str
    branch: str
    commit: str


@dataclass(frozen=True, slots=True)
class Retire:
    """Remove a settled task's worktree. With `keep`, its work stays on its branch. There is no reply."""

    task_id: str
    branch: str
    keep: bool


@dataclass(frozen=True, slots=True)
class Answer:
    """The reply to `Approve` or `Annotate`: the record that stands for it, or why there is none."""

    request_id: str
    outcome: Event | RunplanError


Effect = Emit | Write | Spawn | Stop | Prepare | Commit | Land | Retire | Answer
