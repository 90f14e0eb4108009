"""What passes between the core and whoever drives it: inputs in, effects out."""

from typing import Literal, NamedTuple

from msgspec import Struct

from canary.runplan.core.errors import RunplanError
from canary.runplan.core.records.events import Event, Obstacle

Stream = Literal["stdout", "stderr"]
CloneUser = Literal["coder", "checks", "review"]


class Now(NamedTuple):
    """Records and expiry go by the wall clock. Time limits go by the monotonic one, which stops with runplan."""

    wall_ms: int
    mono_ms: int


class OfTask(Struct, frozen=True):
    """A task has at most one effect outstanding, so its id names the reply."""

    task_id: str


# Inputs.


class Tick(Struct, frozen=True):
    pass


class Interrupt(Struct, frozen=True):
    reason: str


class Spawned(OfTask, frozen=True):
    pid: int


class Output(OfTask, frozen=True):
    stream: Stream
    data: bytes


class Tapped(OfTask, frozen=True):
    """One line from the tap on an agent's MCP server."""

    server: str
    line: bytes


class Exited(OfTask, frozen=True):
    """The process and all that it started are gone. `code` is negative for a signal, None if it never started."""

    code: int | None
    error: str | None = None
    variables: list[tuple[str, str]] = []  # Those of files such as `.env` that a command of `setup` has left.


class GitDone(OfTask, frozen=True):
    commit: str
    files: str = ""  # This and the next two answer a `Commit`.
    lacked: list[str] = []
    empty_submodules: list[str] = []
    needs_setup: bool = False  # A `CheckOut` has made a clean checkout, on which `setup` must run.
    variables: list[tuple[str, str]] = []  # Those of files such as `.env` that are in a clone, or in the checkout.


class SideWork(Struct, frozen=True):
    """A commit of an agent's that will not land, and the branch that now holds it."""

    commit: str
    branch: str
    place: str  # Where the agent left it, in words.
    is_stash: bool = False


class KeptAside(OfTask, frozen=True):
    """What an agent made beside its work. It comes before a reply. `folder` has copies of the ignored files."""

    side_work: list[SideWork] = []
    ignored_files: list[str] = []
    folder: str = ""


class GitMerged(OfTask, frozen=True):
    """Nothing has landed: the branch is at `onto`, and `commit` is the work merged with that."""

    commit: str
    onto: str
    branch_moved: bool = True


class GitBusy(OfTask, frozen=True):
    """Ask again. Git's file `lock` is in the way, or else another run is landing."""

    lock: str | None = None


class GitRefused(OfTask, frozen=True):
    output: str
    obstacle: Obstacle = "repository"


class WorkSaved(OfTask, frozen=True):
    """`folder` is the clone, if the work could not be put on its branch."""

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
Input = Tick | Interrupt | Spawned | Output | Tapped | Exited | GitReply | KeptAside | WorkSaved | Approve | Annotate


# Effects, to be carried out in order.


class Emit(Struct, frozen=True):
    """Append to the journal, then offer to the display."""

    record: Event


class Write(Struct, frozen=True):
    """Add text to a file, or with `fresh`, start it."""

    path: str
    text: str
    fresh: bool = False


class Spawn(OfTask, frozen=True):
    branch: str
    user: CloneUser
    argv: list[str]
    env: dict[str, str]
    kind: Literal["agent", "setup", "check"]  # Only an agent's stderr is read apart from its stdout.
    stdin: str = ""
    taps: dict[str, str] = {}  # By server, the FIFO to make and to read.


class Stop(OfTask, frozen=True):
    """End the task's process, and all that it started."""


class Prepare(OfTask, frozen=True):
    """Find the commit from which a task starts: all that has landed."""

    branch: str


class CheckOut(OfTask, frozen=True):
    """Have a clone at `commit`. Verify commands get a clean checkout. A coder keeps what git does not track."""

    branch: str
    user: CloneUser
    commit: str
    has_setup: bool = False
    keeps_files: bool = False  # The coder's clone has work that is in no commit.


class EndSetup(OfTask, frozen=True):
    """Undo the edits of `setup` to tracked files, and note the files that it made."""

    branch: str
    user: CloneUser
    commit: str


class Commit(OfTask, frozen=True):
    """Put the coder's work on the task's branch. `last_commit` is what the coder was given."""

    branch: str
    base_commit: str
    last_commit: str
    message: str
    files_modify: list[str] = []
    must_have_changed: bool = False  # The coder says that it is done. If its files are the same, look elsewhere.
    named: list[str] = []  # The side work that earlier attempts left.


class Land(OfTask, frozen=True):
    """Move the user's branch to `commit`, or to `merged` while it stands at `merged_onto`. Otherwise merge."""

    branch: str
    commit: str
    base_commit: str
    merged: str | None = None
    merged_onto: str | None = None


class EndLanding(OfTask, frozen=True):
    """Other runs have been kept from landing since the task's first `Land`. There is no reply."""


class SaveWork(OfTask, frozen=True):
    """Leave a blocked task's work on its branch. That is `last_commit`, with what its coder has done since."""

    branch: str
    base_commit: str
    last_commit: str
    has_uncommitted_work: bool
    keeps_clone: bool


class Retire(OfTask, frozen=True):
    """Remove the clones and the branch of a task that has landed. There is no reply."""

    branch: str


class Answer(Struct, frozen=True):
    """The reply to `Approve` or `Annotate`: the record that stands for it, or why there is none."""

    request_id: str
    outcome: Event | RunplanError


GitRequest = Prepare | CheckOut | EndSetup | Commit | Land
GitEffect = GitRequest | EndLanding | SaveWork | Retire
Effect = Emit | Write | Spawn | Stop | GitEffect | Answer
