"""What the API shows of a run, folded one record at a time. Missing data is `None`, never zero."""

from collections.abc import Iterable
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct, field

from canary.runplan.core.records import events as ev
from canary.runplan.core.records.state import Run
from canary.runplan.core.text import timestamp, wall_ms_of

DEFAULT_STALL_MS = 120_000  # For a journal that does not give its own.

SegmentStatus = Literal["running", "done", "failed", "lost"]
Key = tuple[str, str | int]  # An attempt's task, and its id or else a number.
ProcessState = Literal["running", "stalled", "exited", "lost"]

# The records that change what is shown of one attempt.
_AttemptRecord = (
    ev.AttemptStarted | ev.AttemptTools | ev.ServerFailed | ev.AttemptUsage | ev.AttemptCompleted | ev.AttemptFailed
)
_RoundOfCommands = ev.SetupPassed | ev.SetupFailed | ev.VerifyPassed | ev.VerifyFailed | ev.GatePass | ev.GateFail


class Segment(Struct, kw_only=True, rename="camel"):
    """An attempt or a round of commands. `t0` is milliseconds from the run's start; `agent_id` is whose work it is.

    `active_t0` is `t0` without the time in which no runplan process ran, between a crash or an end and the resume.
    """

    task_id: str
    attempt_id: str | None
    agent_id: str | None
    phase: str | None = None
    status: SegmentStatus = "running"
    started_at: str | None = None
    t0: int | None = None
    active_t0: int | None = None
    journal_seq: int | None
    duration_ms: int | None = None
    failure_class: str | None = None
    note: str | None = None
    rung: int | None = None  # The rung of the fix ladder that it is the work of.
    retry: int | None = None  # Which of its task's retries it belongs to, counted from 1.


_SegmentT = TypeVar("_SegmentT", bound=Segment)


class ServerView(Struct, rename="camel"):
    """`attached`: the agent has not asked it for its tools. `tools` is None once a later attempt has taken over."""

    name: str
    status: Literal["attached", "listed", "failed"] = "attached"
    cause: str | None = None
    tool_count: int | None = None
    tools: list[ev.Tool] | None = None
    tools_truncated: bool = False


class Attempt(Segment, kw_only=True, rename="camel"):
    seat: str | None = None
    binding: str | None = None
    agent: str | None = None
    model: str | None = None
    log_path: str | None = None
    exit_code: int | None = None
    usage: ev.Usage | None = None
    context_tokens: int | None = None
    context_window: int | None = None
    mcp_servers: list[ServerView] | None = None
    superseded: bool = False  # Its task has had a later attempt in the same phase.


class ProcessRecord(Struct, frozen=True, rename="camel"):
    task_id: str
    attempt_id: str | None
    pid: int | None
    state: ProcessState
    stalled: bool
    last_activity: str | None
    last_heartbeat: str | None


def total(usages: Iterable[ev.Usage | None]) -> ev.Usage | None:
    rows = [msgspec.structs.astuple(usage) for usage in usages if usage]
    columns = [[value for value in column if value is not None] for column in zip(*rows, strict=True)]
    return ev.Usage(*(round(sum(column), 9) if column else None for column in columns)) if rows else None


class TaskView(Struct):
    """One task's share of the view. `version` is the view's when the task last changed."""

    version: int = 0
    rung: int | None = None
    rungs: int = 0
    retry: int | None = None
    retries: int = 0  # Giving up is a rung and no retry. A pause after an overload is a retry and no rung.
    rung_awaits_decision: bool = False
    segments: list[Segment] = []
    attempts: list[Key] = []
    decisions: list[tuple[ev.Decision, int | None]] = []  # Each with the retry that it began, if it began one.

    def apply_rung(self, record: ev.FixRung) -> None:
        self.rungs += 1
        self.rung = record.rung or self.rungs
        self.rung_awaits_decision = True
        self._count_retry(record.action)

    def apply_decision(self, record: ev.Decision) -> None:
        """A rung and its decision are one retry. A journal may have either without the other."""
        if not self.rung_awaits_decision:
            self._count_retry(record.action)
        self.rung_awaits_decision = False
        self.decisions.append((record, self.retry))

    def _count_retry(self, action: str | None) -> None:
        if action == "quarantine":
            self.retry = None
        else:
            self.retries += 1
            self.retry = self.retries


class View(Struct):
    run: Run = field(default_factory=Run)
    segments: list[Segment] = []
    attempts: dict[Key, Attempt] = {}
    decisions: list[ev.Decision] = []
    rate_limits: list[ev.AttemptRateLimit | ev.AttemptFailed] = []
    gates: list[ev.GatePass | ev.GateFail] = []
    _beats: dict[Key, ev.AttemptHeartbeat] = {}
    notes: list[ev.NoteAdded] = []
    version: int = 0  # Counts records, since a legacy journal has no seq.
    started_at: str | None = None
    has_cost: bool = False  # Whether an agent has reported a cost, even one of nothing.
    down_ms: int = 0  # The time in which no runplan process ran: before each resume, back to the record before it.
    _tasks: dict[str, TaskView] = {}
    _last_ts: str | None = None
    _began_ms: int | None = None

    def apply(self, record: ev.Event) -> None:
        self.run.apply(record)
        self.version += 1
        if isinstance(record, ev.RunResumed):
            self._resume(record)
        self._last_ts = record.ts or self._last_ts
        if self._began_ms is None:
            self._began_ms, self.started_at = wall_ms_of(record.ts), record.ts
        if isinstance(record, ev.TaskEvent):
            self.of_task(record.task_id).version = self.version
        if type(record) is ev.AttemptHeartbeat:  # Most of a long journal.
            self._beats[self._key(record)] = record
        elif isinstance(record, _AttemptRecord):
            self._apply_to_attempt(record)
        else:
            self._apply_other(record)

    def _resume(self, record: ev.RunResumed) -> None:
        """The process before it is known to have run up to its last record, and no longer."""
        for attempt in self.attempts.values():
            if attempt.status == "running":
                attempt.status, attempt.duration_ms = "lost", self._until_last_record_ms(attempt)
                self.of_task(attempt.task_id).version = self.version
        last_ms, resumed_ms = wall_ms_of(self._last_ts), wall_ms_of(record.ts)
        if last_ms is not None and resumed_ms is not None:
            self.down_ms += max(0, resumed_ms - last_ms)

    def _until_last_record_ms(self, segment: Segment) -> int | None:
        """None if nothing was recorded after its start: then nobody knows how long it ran."""
        began_ms, last_ms = wall_ms_of(segment.started_at), wall_ms_of(self._last_ts)
        if began_ms is None or last_ms is None or last_ms <= began_ms:
            return None
        return last_ms - began_ms

    def _apply_to_attempt(self, record: _AttemptRecord) -> None:
        attempt = self.attempts[self._key(record, starts=isinstance(record, ev.AttemptStarted))]
        match record:
            case ev.AttemptStarted():
                attempt.started_at, attempt.t0 = record.ts, self._since_start(wall_ms_of(record.ts))
                attempt.active_t0 = self._active_ms(wall_ms_of(record.ts))
                attempt.seat, attempt.binding, attempt.phase = record.seat, record.binding, record.phase
                attempt.agent, attempt.model, attempt.log_path = record.agent, record.model, record.log_path
                attempt.mcp_servers = [ServerView(name) for name in record.mcp_servers] if record.mcp_servers else None
                self._supersede(attempt)
            case ev.AttemptTools() | ev.ServerFailed():
                _note_server(attempt, record)
            case ev.AttemptUsage():
                attempt.usage = total([attempt.usage, record.usage]) if attempt.usage else record.usage
                self.has_cost = self.has_cost or record.usage.cost_usd is not None
            case ev.AttemptFailed() if attempt.status == "lost":
                # A resume closes it. In older journals, this record's duration runs up to the resume.
                attempt.failure_class, attempt.note = record.failure_class, record.cause
            case ev.AttemptCompleted() | ev.AttemptFailed():
                attempt.exit_code = record.exit_code
                attempt.context_tokens, attempt.context_window = record.context_tokens, record.context_window
                _close(attempt, record)
                if isinstance(record, ev.AttemptFailed) and record.failure_class == "rate-limited":
                    self.rate_limits.append(record)

    def _apply_other(self, record: ev.Event) -> None:
        match record:
            case ev.SetupPassed() | ev.SetupFailed():
                self._add_commands(record, "setup")
            case ev.VerifyPassed() | ev.VerifyFailed():
                self._add_commands(record, "verify")
            case ev.GatePass() | ev.GateFail():
                self.gates.append(record)
                self._add_commands(record, "gate")
            case ev.Decision():
                self.decisions.append(record)
                self.of_task(record.task_id).apply_decision(record)
            case ev.FixRung():
                self.of_task(record.task_id).apply_rung(record)
            case ev.TaskRequeued(afresh=True):
                own = self.of_task(record.task_id)
                own.rung = own.retry = None
            case ev.NoteAdded():
                self.notes.append(record)
            case ev.AttemptRateLimit():
                self.rate_limits.append(record)

    def of_task(self, task_id: str) -> TaskView:
        return self._tasks.get(task_id) or self._tasks.setdefault(task_id, TaskView())

    @property
    def span_ms(self) -> int | None:
        """For how long a runplan process has run, up to the last record."""
        return self._active_ms(wall_ms_of(self._last_ts))

    def _supersede(self, attempt: Attempt) -> None:
        earlier = (self.attempts[key] for key in reversed(self.of_task(attempt.task_id).attempts))
        if last := next((one for one in earlier if one is not attempt and one.phase == attempt.phase), None):
            last.superseded = True
            for server in last.mcp_servers or ():
                server.tools = None

    def _add(self, kind: type[_SegmentT], record: ev.AttemptEvent) -> _SegmentT:
        own, attempt_id = self.of_task(record.task_id), record.attempt_id
        segment = kind(
            task_id=record.task_id, attempt_id=attempt_id, agent_id=attempt_id, journal_seq=record.seq or None
        )
        segment.rung, segment.retry = own.rung, own.retry
        own.segments.append(segment)
        self.segments.append(segment)
        return segment

    def _key(self, record: ev.AttemptEvent, starts: bool = False) -> Key:
        """The record's attempt, made if it is new. A record with no id belongs to its task's latest."""
        task_id = record.task_id
        key = (task_id, record.attempt_id or len(self.attempts))
        if not record.attempt_id and not starts:
            key = next(reversed(self.of_task(task_id).attempts), key)
        if key not in self.attempts:
            self.attempts[key] = self._add(Attempt, record)
            self.of_task(task_id).attempts.append(key)
        return key

    def _add_commands(self, record: _RoundOfCommands, phase: str) -> None:
        if record.duration_ms is None and not isinstance(record, ev.Failure):
            return  # No command ran.
        segment = self._add(Segment, record)
        segment.phase = phase
        if (ended_ms := wall_ms_of(record.ts)) is not None:
            began_ms = max(ended_ms - (record.duration_ms or 0), self._began_ms or 0)
            segment.started_at = timestamp(began_ms)
            segment.t0, segment.active_t0 = self._since_start(began_ms), self._active_ms(began_ms)
        _close(segment, record)

    def _since_start(self, wall_ms: int | None) -> int | None:
        return None if wall_ms is None or self._began_ms is None else wall_ms - self._began_ms

    def _active_ms(self, wall_ms: int | None) -> int | None:
        """How long runplan processes had run by this time, which is not before the latest resume."""
        since_start_ms = self._since_start(wall_ms)
        return None if since_start_ms is None else since_start_ms - self.down_ms

    def _as_lost(self, segment: Segment) -> Segment:
        return msgspec.structs.replace(segment, status="lost", duration_ms=self._until_last_record_ms(segment))

    def timeline(self, alive: bool, attempts_only: bool = False, task_id: str | None = None) -> list[Segment]:
        """An attempt that a dead runplan process never closed is `lost`, not running."""
        segments: Iterable[Segment] = self.attempts.values() if attempts_only else self.segments
        segments = segments if task_id is None else self.of_task(task_id).segments
        return [self._as_lost(one) if one.status == "running" and not alive else one for one in segments]

    def processes(self, now_ms: int, alive: bool, task_id: str | None = None) -> list[ProcessRecord]:
        stall_ms = (self.run.started and self.run.started.stall_ms) or DEFAULT_STALL_MS
        table = []
        keys = self._beats if task_id is None else self.of_task(task_id).attempts
        for key in keys:
            if (beat := self._beats.get(key)) is None:
                continue
            beat_ms = wall_ms_of(beat.ts)
            is_silent = beat.stalled or (beat_ms is not None and now_ms - beat_ms > stall_ms)
            state = _process_state(self.attempts[key].status, is_silent, alive)
            stalled = state == "stalled"
            table.append(
                ProcessRecord(beat.task_id, beat.attempt_id, beat.pid, state, stalled, beat.last_activity, beat.ts)
            )
        return table

    def usage(self) -> dict[str, object]:
        by_task: dict[str, list[ev.Usage | None]] = {task_id: [] for task_id in self.run.tasks}
        for attempt in self.attempts.values():
            by_task.setdefault(attempt.task_id, []).append(attempt.usage)
        tasks = {task_id: total(usages) for task_id, usages in by_task.items()}
        attempts = {attempt.attempt_id: attempt.usage for attempt in self.attempts.values() if attempt.attempt_id}
        return {"run": total(tasks.values()), "tasks": tasks, "attempts": attempts}

    def approvals(self) -> list[dict[str, object]]:
        return [
            {
                "id": approval.request.approval_id,
                "taskId": approval.request.task_id,
                "status": approval.status,
                "question": approval.request.question,
                "amountUsd": approval.amount_usd or approval.request.amount_usd,
                "expiresAt": approval.request.expires_at,
                "command": approval.request.command,
                "reason": approval.reason,
            }
            for approval in self.run.approvals.values()
        ]

    def capabilities(self, alive: bool) -> dict[str, bool]:
        """What this journal can answer, so that a page offers nothing that is not there."""
        started = self.run.started
        return {
            "control": alive and not self.run.finished and bool(started and started.url),
            "timeline": any(segment.started_at for segment in self.segments),
            "attempts": any(attempt.attempt_id for attempt in self.attempts.values()),
            "decisions": bool(self.decisions),
            "ratelimits": bool(self.rate_limits),
            "gates": bool(self.gates),
            "processes": bool(self._beats),
            "usage": any(attempt.usage for attempt in self.attempts.values()),
            "approvals": bool(self.run.approvals),
            "liveWindow": bool(started and started.live_window),
        }


def _process_state(attempt: SegmentStatus, is_silent: bool, runplan_alive: bool) -> ProcessState:
    if attempt in ("done", "failed"):
        return "exited"
    # Only a living runplan process writes heartbeats, so without one their absence says nothing of the agent.
    if attempt == "lost" or not runplan_alive:
        return "lost"
    return "stalled" if is_silent else "running"


def _note_server(attempt: Attempt, record: ev.AttemptTools | ev.ServerFailed) -> None:
    servers = attempt.mcp_servers = attempt.mcp_servers or []
    if (server := next((one for one in servers if one.name == record.server), None)) is None:
        servers.append(server := ServerView(record.server))
    if isinstance(record, ev.ServerFailed):
        server.status, server.cause = "failed", record.cause
    else:
        server.status = "failed" if server.status == "failed" else "listed"
        server.tool_count, server.tools_truncated = record.tool_count, record.tools_truncated
        server.tools = None if attempt.superseded else record.tools


def _close(segment: Segment, record: _RoundOfCommands | ev.AttemptCompleted | ev.AttemptFailed) -> None:
    segment.duration_ms = record.duration_ms
    if isinstance(record, ev.Failure):
        segment.status, segment.failure_class, segment.note = "failed", record.failure_class, record.cause
    else:
        segment.status, segment.note = "done", record.note if isinstance(record, ev.AttemptCompleted) else None
