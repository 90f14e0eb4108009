"""What passes between the core and whoever drives it: inputs in, effects out."""

from typing import Literal, NamedTuple

from msgspec import Struct

from canary.engine.core.errors import RunplanError
from canary.engine.core.events import Event, Obstacle

Stream = Literal["stdout", "stderr"]


class Now(NamedTuple):
    """Records and expiry go by the wall clock. Time limits go by the monotonic one, which stops with the engine."""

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
    files: str = ""  # This and the next three answer a `Commit`.
    ignored_work: list[str] = []
    lacked: list[str] = []
    empty_submodules: list[str] = []
    is_new_worktree: bool = False  # A `Restore` found none.


class GitMerged(Struct, frozen=True):
    """Nothing has landed: the branch is at `onto`, and `commit` is the work merged with that."""

    task_id: str
    commit: str
    onto: str
    branch_moved: bool = True


class GitBusy(Struct, frozen=True):
    """Ask again. Git's file `lock` is in the way, or else another run is landing."""

    task_id: str
    lock: str | None = None


class GitRefused(Struct, frozen=True):
    task_id: str
    output: str
    obstacle: Obstacle = "repository"


class WorkSaved(Struct, frozen=True):
    """`folder` is the worktree, if the work could not be put on its branch."""

    task_id: str
    branch: str
    has_work: bool
    folder: str | None = None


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


GitReply = GitDone | GitMerged | GitBusy | GitRefused
Input = Tick | Interrupt | Spawned | Output | Tapped | Exited | GitReply | WorkSaved | Approve | Annotate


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


class Restore(Struct, frozen=True):
    """Put the worktree back to `commit`. What `setup` has made stays from now on; before it runs, nothing does."""

    task_id: str
    branch: str
    commit: str
    setup: Literal["to-run", "has-run"] | None = None


class Commit(Struct, frozen=True):
    task_id: str
    branch: str
    base_commit: str
    message: str
    files_modify: list[str] = []
    words_of_checks: list[str] = []  # Some may be files of its work.


class Land(Struct, frozen=True):
    """Move the user's branch to `commit`, or to `merged` while it stands at `merged_onto`. Otherwise merge."""

    task_id: str
    branch: str
    commit: str
    base_commit: str
    merged: str | None = None
    merged_onto: str | None = None


class EndLanding(Struct, frozen=True):
    """Other runs have been kept from landing since the task's first `Land`. There is no reply."""

    task_id: str


class SaveWork(Struct, frozen=True):
    """Leave a blocked task's work on its branch. That is `commit`, or else what its agent left in the worktree."""

    task_id: str
    branch: str
    base_commit: str
    commit: str | None
    keeps_worktree: bool


class Retire(Struct, frozen=True):
    """Remove the worktree and the branch of a task that has landed, or never began. There is no reply."""

    task_id: str
    branch: str


class Answer(Struct, frozen=True):
    """The reply to `Approve` or `Annotate`: the record that stands for it, or why there is none."""

    request_id: str
    outcome: Event | RunplanError


GitRequest = Prepare | Restore | Commit | Land
GitEffect = GitRequest | EndLanding | SaveWork | Retire
Effect = Emit | Write | Spawn | Stop | GitEffect | Answer
