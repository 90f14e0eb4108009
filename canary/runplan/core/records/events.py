"""Every kind of record that a journal may hold. A kind that is not declared here cannot be written.

Fields that an older journal may lack default to `None`: missing data is never zero.
"""

import functools
import operator
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, field
from msgspec.structs import asdict, astuple

from canary.runplan.core.errors import NextAction

FORMAT_VERSION = 2

FailureClass = Literal[
    "launch-failed",
    "agent-error",
    "agent-killed",
    "reply-unmarked",
    "stalled",
    "timeout",
    "rate-limited",
    "auth-failed",
    "no-change",
    "verify-failed",
    "gate-failed",
    "no-check-commands",
    "review-rejected",
    "merge-conflict",
    "work-unlandable",
    "land-failed",
    "budget-exhausted",
    "dependency-blocked",
    "interrupted",
]

# What kept git from going on.
Obstacle = Literal[
    "conflict",  # The work and the branch changed the same lines.
    "checkout",  # The user has uncommitted files in the way, or is in a merge or a rebase.
    "ignored-file",  # The work would replace a file of the user's that git ignores.
    "rewritten",  # The branch has lost commits on which the work builds.
    "lock",
    "disk-full",
    "signer",
    "branch-moves",  # It moved each time that the merged result was verified.
    "half-done",  # The agent left a conflict, a rebase or the like.
    "other-repository",  # The agent changed a submodule, or made a repository of its own.
    "users-work",  # Only in journals of version 1: the agent got at the user's stash or branch.
    "worktree-gone",  # The agent's clone was deleted.
    "repository",  # Anything else.
]
RetryStage = Literal["commit", "verify"]


class Build(Struct, frozen=True):
    """Which code ran, so that a report can say what was tested."""

    version: str
    source: str
    dev: bool


class Check(Struct, frozen=True, rename="camel"):
    command: str
    source: str
    ok: bool
    exit_code: int | None = None


class Tool(Struct, frozen=True):
    name: str
    description: str
    cut: bool = False


class Usage(Struct, frozen=True, rename="camel"):
    """`input_tokens` excludes what was read from or written to the cache, whichever agent reported it."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None

    def since(self, earlier: "Usage") -> "Usage":
        pairs = zip(astuple(self), astuple(earlier), strict=True)
        return Usage(*(now and round(now - (before or 0), 9) for now, before in pairs))


class Event(Struct, kw_only=True, frozen=True, tag_field="kind", rename="camel"):
    seq: int = 0
    ts: str | None = None
    run_id: str | None = None
    key: str | UnsetType = UNSET  # A second event with this key is not recorded.
    truncated: list[str] | UnsetType = UNSET  # The fields that the codec had to cut.


class TaskEvent(Event, kw_only=True, frozen=True):
    task_id: str


class AttemptEvent(TaskEvent, kw_only=True, frozen=True):
    attempt_id: str | None = None


class Failure(AttemptEvent, kw_only=True, frozen=True):
    """What every record of a failure says, so that any of them can become the failure block."""

    failure_class: FailureClass | None = None
    cause: str | None = None
    phase: str | None = None
    log_path: str | None = None
    log_tail: str | None = None
    log_tail_cut: bool = False
    output_tail: str | None = None
    output_tail_cut: bool = False


class RunStarted(Event, kw_only=True, frozen=True, tag="run.started"):
    version: int = FORMAT_VERSION
    engine: Build | None = None
    plan: str | None = None
    tasks: list[str] = []
    base_branch: str | None = None
    base_commit: str | None = None
    url: str | None = None
    pid: int | None = None
    stall_ms: int | None = None
    live_window: bool = False
    watch: str | None = None  # The command that serves the run's page.
    warnings: list[str] | UnsetType = UNSET


class RunResumed(Event, kw_only=True, frozen=True, tag="run.resumed"):
    version: int | UnsetType = UNSET  # Of the records that follow. Version 1 gave none.
    engine: Build | None = None
    url: str | None = None
    pid: int | None = None
    base_commit: str | None = None  # Where tasks start from now on.
    torn_bytes: int = 0
    watch: str | None = None
    warnings: list[str] | UnsetType = UNSET


class RunInterrupted(Event, kw_only=True, frozen=True, tag="run.interrupted"):
    reason: str | None = None


class RunFinished(Event, kw_only=True, frozen=True, tag="run.finished"):
    status: str | None = None
    summary: str | None = None
    resume: str | None = None  # The command that goes on, if the run stopped early.


class TaskStarted(TaskEvent, kw_only=True, frozen=True, tag="task.started"):
    branch: str | None = None
    base_commit: str | None = None
    has_setup: bool = False


class SetupPassed(AttemptEvent, kw_only=True, frozen=True, tag="setup.passed"):
    checks: list[Check] = []
    duration_ms: int | None = None


class SetupFailed(Failure, kw_only=True, frozen=True, tag="setup.failed"):
    hint: str | None = None
    checks: list[Check] = []
    duration_ms: int | None = None


class TaskWaiting(TaskEvent, kw_only=True, frozen=True, tag="task.waiting"):
    """It waits for git, a lock or its turn to land, until its next record."""

    waits_for: str


class UsageLimited(TaskEvent, kw_only=True, frozen=True, tag="usage.limited"):
    """The run starts this agent no more. `resets` is a timestamp, or else the agent's own words."""

    agent: str
    phase: str | None = None
    resets: str | None = None


class TaskPaused(TaskEvent, kw_only=True, frozen=True, tag="task.paused"):
    """Its next agent is at a usage limit. It keeps its work, and goes on at a resume."""

    waits_for: str


class TaskRequeued(TaskEvent, kw_only=True, frozen=True, tag="task.requeued"):
    afresh: bool = False
    lands_again: bool = False  # Its work is kept, and is verified again with no coder.


class TaskDone(TaskEvent, kw_only=True, frozen=True, tag="task.done"):
    commit: str | None = None


class TaskQuarantined(Failure, kw_only=True, frozen=True, tag="task.quarantined"):
    branch: str | None = None
    next_actions: list[NextAction] = field(default_factory=list, name="next_actions")
    at_usage_limit: bool = False


class TaskRecalled(TaskQuarantined, kw_only=True, frozen=True, tag="task.recalled"):
    """A resume says each block again: it has a new terminal, and the old process may have died before it printed."""


class AttemptStarted(AttemptEvent, kw_only=True, frozen=True, tag="attempt.started"):
    seat: str | None = None
    phase: str | None = None
    binding: str | None = None
    agent: str | None = None
    model: str | None = None
    log_path: str | None = None
    mcp_servers: list[str] | UnsetType = UNSET


class AttemptHeartbeat(AttemptEvent, kw_only=True, frozen=True, tag="attempt.heartbeat"):
    pid: int | None = None
    last_activity: str | None = None
    idle_ms: int | None = None
    stalled: bool = False
    last_line: str | None = None
    waits_for: str | UnsetType = UNSET  # Only on the heartbeat that announces a wait for background work.


class AttemptUsage(AttemptEvent, kw_only=True, frozen=True, tag="attempt.usage"):
    """What the attempt has used since its last such record, so that records add up."""

    usage: Usage = Usage()


class AttemptRateLimit(AttemptEvent, kw_only=True, frozen=True, tag="attempt.ratelimit"):
    status: str | None = None
    limit: str | None = None
    resets_at: str | None = None


class AttemptTools(AttemptEvent, kw_only=True, frozen=True, tag="attempt.tools"):
    """What one MCP server answered to the agent's `tools/list`."""

    server: str
    tool_count: int | None = None
    tools: list[Tool] | None = None
    tools_truncated: bool = False


class ServerFailed(AttemptEvent, kw_only=True, frozen=True, tag="mcp.failed"):
    server: str
    cause: str | None = None


class AttemptCompleted(AttemptEvent, kw_only=True, frozen=True, tag="attempt.completed"):
    phase: str | None = None
    duration_ms: int | None = None
    exit_code: int | None = None
    context_tokens: int | None = None  # What its last request held, of the model's `context_window`.
    context_window: int | None = None
    note: str | None = None  # What was odd about a success.
    reply: str | None = None  # An excerpt; the whole reply is a file beside the log.
    log_path: str | None = None
    log_tail: str | None = None
    log_tail_cut: bool = False


class AttemptFailed(Failure, kw_only=True, frozen=True, tag="attempt.failed"):
    transient: bool = False  # The provider was overloaded or out of reach, or throttled it.
    duration_ms: int | None = None
    exit_code: int | None = None
    context_tokens: int | None = None
    context_window: int | None = None


class ReplyUnmarked(AttemptEvent, kw_only=True, frozen=True, tag="reply.unmarked"):
    reply_tail: str | None = None


class WorkCommitted(AttemptEvent, kw_only=True, frozen=True, tag="work.committed"):
    commit: str | None = None
    files: str | None = None  # Those that differ from where the task started, one a line.
    lacked: list[str] = []  # Some ignored files that the user's checkout has, and the clone has not.
    empty_submodules: list[str] = []


class WorkIgnored(TaskEvent, kw_only=True, frozen=True, tag="work.ignored"):
    """The agent's files that do not land: git ignores them, or `setup` made them. `folder` has a copy."""

    files: str
    folder: str


class WorkLeft(TaskEvent, kw_only=True, frozen=True, tag="work.left"):
    """A commit of an agent's that does not land. `place` is where the agent left it, and `command` gets it."""

    commit: str
    place: str
    command: str


class WorkMerged(TaskEvent, kw_only=True, frozen=True, tag="work.merged"):
    """The branch is at `onto`, which the work lacked. `commit` has both, and lands once it is verified."""

    commit: str
    onto: str
    branch_moved: bool = True  # False: a remote base's local branch was already there when the run began.


class WorkKept(TaskEvent, kw_only=True, frozen=True, tag="work.kept"):
    """How to get a blocked task's work: from its branch, or from `folder` if no commit can hold it."""

    command: str
    folder: str | None = None


class CheckStalled(TaskEvent, kw_only=True, frozen=True, tag="check.stalled"):
    """A command has been silent for `stall_s`; or, without `stalled`, is so no longer."""

    phase: str
    command: str
    stalled: bool
    idle_ms: int | None = None
    last_line: str | None = None


class WorkUnchanged(Failure, kw_only=True, frozen=True, tag="work.unchanged"):
    pass


class VerifyRetry(AttemptEvent, kw_only=True, frozen=True, tag="verify.retry"):
    pass


class VerifyPassed(AttemptEvent, kw_only=True, frozen=True, tag="verify.passed"):
    checks: list[Check] = []
    duration_ms: int | None = None


class VerifyFailed(Failure, kw_only=True, frozen=True, tag="verify.failed"):
    hint: str | None = None
    checks: list[Check] = []
    duration_ms: int | None = None


class GatePass(AttemptEvent, kw_only=True, frozen=True, tag="gate_pass"):
    checks: list[Check] = []
    duration_ms: int | None = None


class GateFail(Failure, kw_only=True, frozen=True, tag="gate_fail"):
    hint: str | None = None
    checks: list[Check] = []
    violations: list[str] = []
    looked_for: list[str] = []
    duration_ms: int | None = None


class GitFailed(Failure, kw_only=True, frozen=True, tag="git.failed"):
    obstacle: Obstacle | None = None
    retry_from: RetryStage | None = None  # Where a retry goes on, if the work is not at fault.


class FixRung(AttemptEvent, kw_only=True, frozen=True, tag="fix.rung"):
    rung: int | None = None
    action: str | None = None


class Decision(AttemptEvent, kw_only=True, frozen=True, tag="decision"):
    id: str | None = None
    rung: int | None = None
    seat: str | None = None
    binding: str | None = None
    differs_from: str | None = None
    why: str | None = None
    inputs: dict[str, Any] = {}
    verdict: str | None = None
    action: str | None = None
    keeps_cause: bool = False
    wait_ms: int | UnsetType = UNSET  # Of a back-off.


class BudgetExhausted(Failure, kw_only=True, frozen=True, tag="budget.exhausted"):
    spent_usd: float | None = None
    budget_usd: float | None = None


class ApprovalEvent(TaskEvent, kw_only=True, frozen=True):
    approval_id: str


class ApprovalRequested(ApprovalEvent, kw_only=True, frozen=True, tag="approval.requested"):
    question: str
    command: str
    amount_usd: float | None = None  # None: a plan's `requires_decision`, which moves no money.
    expires_at: str | None = None


class ApprovalRecalled(ApprovalRequested, kw_only=True, frozen=True, tag="approval.recalled"):
    """The same, for a question that is still open."""


class ApprovalRevised(ApprovalRequested, kw_only=True, frozen=True, tag="approval.revised"):
    """The same offer for less, since the balance no longer covers it."""


class ApprovalGranted(ApprovalEvent, kw_only=True, frozen=True, tag="approval.granted"):
    amount_usd: float | None = None


class ApprovalClosed(ApprovalEvent, kw_only=True, frozen=True, tag="approval.closed"):
    reason: str


class SpendDebited(ApprovalEvent, kw_only=True, frozen=True, tag="spend.debited"):
    amount_usd: float
    balance_usd: float


class NoteAdded(Event, kw_only=True, frozen=True, tag="note.added"):
    author: str
    text: str
    about: str | None = None


# A class that gives no tag only holds the fields that several kinds share. msgspec tags it with its own name.
_CLASSES = [value for value in list(globals().values()) if isinstance(value, type) and issubclass(value, Event)]
_TAGS = {kind: str(kind.__struct_config__.tag) for kind in _CLASSES}
KINDS = {kind: tag for kind, tag in _TAGS.items() if tag != kind.__name__}
Record: Any = functools.reduce(operator.or_, KINDS)  # Their union, for msgspec.

_FAILURE_FIELDS = Failure.__struct_fields__[len(Event.__struct_fields__) :]


def facts_of(failure: Failure) -> dict[str, Any]:
    """The fields that carry one failure into a record of another kind."""
    return {name: getattr(failure, name) for name in _FAILURE_FIELDS}


def recalled(record: TaskQuarantined | ApprovalRequested) -> Event:
    kind = TaskRecalled if isinstance(record, TaskQuarantined) else ApprovalRecalled
    return kind(**asdict(record))
