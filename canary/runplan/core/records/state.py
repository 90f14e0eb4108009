"""A run's state: a fold of its journal, and of nothing else.

Each task's `stage` says what must happen next, so a run that is folded after a crash goes on from any record.
"""

from typing import Literal

from msgspec import Struct

from canary.runplan.core.messages import CloneUser
from canary.runplan.core.records import events as ev

Status = Literal["pending", "running", "done", "blocked"]
Stage = Literal[
    "prepare",
    "coder",
    "commit",
    "verify",
    "gate",
    "review",
    "land",
    "exhausted",
    "fund",
    "climb",
    "quarantine",
]

# Failures that judge the work, not the agent that did it.
WORK_FAILURES = frozenset({"verify-failed", "gate-failed", "review-rejected"})


class Approval(Struct):
    request: ev.ApprovalRequested
    status: Literal["pending", "granted", "used", "closed"] = "pending"
    amount_usd: float | None = None
    reason: str | None = None


class TaskState(Struct):
    id: str
    status: Status = "pending"
    stage: Stage = "prepare"
    starts: int = 0
    branch: str | None = None
    base_commit: str | None = None
    commit: str | None = None
    files: str | None = None
    rung_changed: bool = False  # Whether the last commit differs from the one before it.
    committed: ev.WorkCommitted | None = None
    has_uncommitted_work: bool = False  # A coder has been in its clone since the last commit.
    ignored: ev.WorkIgnored | None = None  # Of its last coder.
    left: dict[str, ev.WorkLeft] = {}  # By commit.
    is_reviewed: bool = False
    awaits_retry_of: ev.Failure | None = None  # Until an agent has succeeded.
    merged: ev.WorkMerged | None = None  # While the merged result is verified and landed.
    merges: int = 0
    kept: ev.WorkKept | None = None
    waits_for: str | None = None
    last_ts: str | None = None
    last_agent: str | None = None
    limit_notice: ev.AttemptRateLimit | None = None  # The last one of its last attempt.
    attempts: int = 0
    open_attempt: ev.AttemptStarted | None = None
    last_work: ev.AttemptCompleted | None = None
    verified: list[ev.Check] | None = None
    rung: int = 0
    backoffs: int = 0  # In a row.
    decisions: int = 0
    bindings: dict[str, str] = {}  # By seat, where the ladder chose another.
    failure: ev.Failure | None = None  # What the current rung was sent to fix.
    setback: ev.Failure | None = None  # The latest failure, until the ladder has judged it.
    cut_short: ev.Failure | None = None  # The job that an interrupt ended, if that was the last thing to happen.
    block: ev.TaskQuarantined | None = None
    spent_usd: float = 0.0
    funded_usd: float | None = None  # The budget, once a debit has raised it.
    approval: Approval | None = None

    @property
    def commit_to_verify(self) -> str:
        return self.merged.commit if self.merged else self.commit or ""

    @property
    def has_finished_work(self) -> bool:
        """Whether it is blocked with a commit that its coder called done."""
        if self.status != "blocked" or self.has_uncommitted_work or not self.files or self.failure is None:
            return False
        return isinstance(self.failure, ev.GitFailed) or self.failure.failure_class in WORK_FAILURES

    @property
    def clone_user(self) -> CloneUser:
        """Whose clone the job of this stage works in."""
        if self.stage == "coder":
            return "coder"
        return "review" if self.stage == "review" else "checks"

    @property
    def retry_from(self) -> ev.RetryStage | None:
        """Where a blocked task goes on with the work that it has, if only git or a broken reviewer stood in its way."""
        if isinstance(self.failure, ev.GitFailed):
            return self.failure.retry_from
        return "verify" if reviewer_broke_down(self.failure) else None

    @property
    def goes_on_at_resume(self) -> bool:
        """Whether it is blocked through no fault of its own."""
        return self.block is not None and (self.block.failure_class == "interrupted" or self.block.at_usage_limit)


class Run(Struct):
    id: str | None = None
    seq: int = 0
    version: int = ev.FORMAT_VERSION  # Of its latest records.
    started: ev.RunStarted | None = None
    interrupted: str | None = None
    finished: bool = False
    landed: str | None = None
    debited_usd: float = 0.0
    usage_limits: dict[str, ev.UsageLimited] = {}  # By agent, since runplan last started.
    tasks: dict[str, TaskState] = {}
    approvals: dict[str, Approval] = {}
    keyed: dict[str, ev.Event] = {}

    @property
    def stops_early(self) -> bool:
        return bool(self.interrupted or self.usage_limits)

    def apply(self, record: ev.Event) -> None:
        self.seq = record.seq
        self.id = self.id or record.run_id
        if record.key:
            self.keyed[record.key] = record
        if isinstance(record, ev.TaskEvent):
            task = self.tasks.get(record.task_id) or self.tasks.setdefault(record.task_id, TaskState(record.task_id))
            task.last_ts, task.waits_for = record.ts, None
            if type(record) is ev.AttemptHeartbeat:  # Most of a long journal.
                task.cut_short = None
            elif isinstance(record, ev.Failure):
                _apply_failure(task, record)
            elif isinstance(record, ev.AttemptEvent):
                _apply_progress(task, record)
            elif isinstance(record, ev.ApprovalEvent):
                self._apply_approval(task, record)
            elif isinstance(record, ev.TaskWaiting | ev.TaskPaused | ev.CheckStalled):
                _apply_wait(task, record)
            else:
                self._apply_task(task, record)
        else:
            self._apply_run(record)

    def _apply_run(self, record: ev.Event) -> None:
        if isinstance(record, ev.RunStarted):
            self.started, self.landed, self.version = record, record.base_commit, record.version
            self.tasks = {task_id: TaskState(task_id) for task_id in record.tasks}
        elif isinstance(record, ev.RunResumed):
            self.interrupted, self.finished, self.landed = None, False, record.base_commit or self.landed
            self.usage_limits = {}
            for task in self.tasks.values():
                task.waits_for = None
            if self.version == 1 and record.version:
                self.version = record.version
                self._verify_again()
        elif isinstance(record, ev.RunInterrupted):
            self.interrupted = record.reason or "a signal"
        elif isinstance(record, ev.RunFinished):
            self.finished = True

    def _verify_again(self) -> None:
        """Version 1 did not verify on clean checkouts, so what has not landed is verified again."""
        for task in self.tasks.values():
            if task.status != "done" and task.stage in ("gate", "review", "land"):
                task.stage = "verify"

    def _apply_task(self, task: TaskState, record: ev.TaskEvent) -> None:
        match record:
            case ev.TaskStarted():
                task.status, task.stage, task.starts = "running", "coder", task.starts + 1
                task.branch, task.base_commit, task.commit = record.branch, record.base_commit, record.base_commit
            case ev.UsageLimited():
                self.usage_limits[record.agent] = record
                task.stage = "review" if record.phase == "review" else "coder"
                task.setback = None
            case ev.WorkMerged():
                task.merged, task.merges = record, task.merges + 1
                # A task's own commands were written for its base. Only the plan's must hold on unpushed commits.
                task.stage = "verify" if record.branch_moved else "gate"
            case ev.WorkKept():
                task.kept = record
            case ev.WorkIgnored():
                task.ignored = record
            case ev.WorkLeft():
                task.left[record.commit] = record
            case ev.TaskDone():
                task.status, self.landed = "done", record.commit
                task.failure = task.setback = task.block = task.last_work = task.verified = task.files = None
                task.committed = task.merged = task.limit_notice = None
            case ev.TaskRequeued():
                self._apply_requeue(task, record)

    def _apply_requeue(self, task: TaskState, record: ev.TaskRequeued) -> None:
        if record.afresh:
            self.tasks[task.id] = TaskState(
                task.id,
                starts=task.starts,
                attempts=task.attempts,
                left=task.left,
                decisions=task.decisions,
                spent_usd=task.spent_usd,
                funded_usd=task.funded_usd,
            )
        elif record.lands_again:
            task.status, task.stage = "running", task.retry_from or "verify"
            task.block = task.failure = task.kept = None
            task.rung = task.merges = 0
        else:
            task.status = "pending" if task.stage == "prepare" else "running"
            task.block = None

    def _apply_approval(self, task: TaskState, record: ev.ApprovalEvent) -> None:
        if isinstance(record, ev.ApprovalRequested):
            task.approval = self.approvals[record.approval_id] = Approval(record)
        if (approval := self.approvals.get(record.approval_id)) is None:
            return
        match record:
            case ev.ApprovalGranted():
                approval.status, approval.amount_usd = "granted", record.amount_usd
            case ev.ApprovalClosed():
                approval.status, approval.reason = "closed", record.reason
            case ev.SpendDebited():
                # One record both takes the money and frees the task, so no crash can part the two.
                approval.status = "used"
                self.debited_usd += record.amount_usd
                task.funded_usd = task.spent_usd + record.amount_usd
                task.stage = "review" if task.setback and task.setback.phase == "review" else "coder"
                task.approval = task.setback = None


def _apply_wait(task: TaskState, record: ev.TaskWaiting | ev.TaskPaused | ev.CheckStalled) -> None:
    if isinstance(record, ev.CheckStalled):
        task.waits_for = f"`{record.command}`, which is silent" if record.stalled else None
        return
    task.waits_for = record.waits_for
    if isinstance(record, ev.TaskPaused):
        task.status = "pending"


def _apply_progress(task: TaskState, record: ev.AttemptEvent) -> None:
    task.cut_short = None
    match record:
        case ev.AttemptStarted():
            task.status, task.open_attempt = "running", record
            task.last_agent, task.limit_notice = record.agent, None
            if record.phase != "review":
                task.has_uncommitted_work, task.ignored = True, None
            task.attempts += 1
        case ev.AttemptUsage():
            task.spent_usd += record.usage.cost_usd or 0.0
        case ev.AttemptRateLimit():
            task.limit_notice = record
        case ev.AttemptCompleted():
            _apply_completed(task, record)
        case ev.WorkCommitted():
            task.rung_changed = record.commit != task.commit
            task.commit, task.files = record.commit, record.files
            task.committed = record
            task.has_uncommitted_work = task.is_reviewed = False
            task.merges = 0
            task.stage = "climb" if task.setback else "verify"
        case ev.VerifyPassed():
            task.stage, task.verified = "gate", record.checks
        case ev.GatePass():
            task.stage = "land" if task.is_reviewed else "review"
        case ev.Decision():
            _apply_decision(task, record)


def _apply_completed(task: TaskState, record: ev.AttemptCompleted) -> None:
    task.open_attempt, task.awaits_retry_of, task.backoffs = None, None, 0
    if record.phase == "review":
        task.stage, task.is_reviewed = "land", True
    else:
        task.stage, task.last_work = "commit", record


def _apply_decision(task: TaskState, record: ev.Decision) -> None:
    setback = task.setback
    if not record.keeps_cause:
        task.failure = setback
    task.awaits_retry_of = setback if record.wait_ms else task.failure
    if record.differs_from and record.seat and record.binding:
        task.bindings[record.seat] = record.binding
    task.setback, task.rung, task.decisions = None, record.rung or 0, task.decisions + 1
    task.backoffs = task.backoffs + 1 if record.wait_ms else 0
    if record.wait_ms:
        task.waits_for = "the end of a back-off"
    if record.action == "quarantine":
        task.stage = "quarantine"
    else:  # A reviewer that broke down is replaced; only a rejection sends the work back.
        task.stage = "review" if reviewer_broke_down(setback) else "coder"


def _apply_failure(task: TaskState, record: ev.Failure) -> None:
    task.open_attempt = None
    if isinstance(record, ev.TaskQuarantined):
        task.status, task.block = "blocked", record
        return
    if record.failure_class == "interrupted":  # Nobody's fault: the same stage is played again.
        task.cut_short = record
        return
    # What failed to verify is the merged result, so that is what the next agent must mend.
    if task.merged and record.failure_class in WORK_FAILURES:
        task.commit, task.base_commit = task.merged.commit, task.merged.onto
    task.setback, task.stage = record, "climb"
    task.merged = None
    if isinstance(record, ev.BudgetExhausted):
        task.stage, task.approval = "fund", None
    elif record.failure_class == "budget-exhausted":
        task.stage = "exhausted"
    elif record.phase == "coder" and isinstance(record, ev.AttemptFailed) and fixes_work(task):
        task.stage = "commit"  # The ladder must know whether this rung changed anything.


def reviewer_broke_down(failure: ev.Failure | None) -> bool:
    return failure is not None and failure.phase == "review" and failure.failure_class != "review-rejected"


def fixes_work(task: TaskState) -> bool:
    return task.failure is not None and task.failure.failure_class in WORK_FAILURES
