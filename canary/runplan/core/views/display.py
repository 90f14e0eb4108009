"""The display policy: which lines a record becomes. It decides only; it neither records nor prints.

Every kind has lines, so none can be silent. A `detail` decision is printed with `--verbose`; all others always are.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from canary.runplan.core import usage_limits
from canary.runplan.core.records import events as ev
from canary.runplan.core.settlement import TaskOutcome, banner
from canary.runplan.core.text import CUT, printable, seconds

Level = Literal["detail", "info", "good", "warn", "error"]


class Shown(NamedTuple):
    level: Level
    lines: list[str]


def failure_block(task_id: str, failure: ev.Failure | TaskOutcome) -> list[str]:
    """Three lines. A missing field costs its own line, never the block."""
    lines = [f"task {task_id} blocked: {_why(failure)}"]
    if failure.log_path:
        lines.append(f"log: {failure.log_path}")
    if failure.log_tail:
        lines.append(f"| {CUT if failure.log_tail_cut else ''}{failure.log_tail}")
    return [printable(line) for line in lines]


def heartbeat_edge(stalled: frozenset[str | None], beat: ev.AttemptHeartbeat) -> tuple[frozenset[str | None], bool]:
    """The attempts that are stalled after this heartbeat, and whether it changed that."""
    if beat.stalled == (beat.attempt_id in stalled):
        return stalled, False
    return stalled ^ {beat.attempt_id}, True


def _why(failure: ev.Failure | TaskOutcome) -> str:
    return (failure.failure_class or "unknown") + (f" ({failure.cause})" if failure.cause else "")


def _line(level: Level, text: str) -> Shown:
    return Shown(level, [text])


def _info_default(record: ev.Event) -> Shown:
    """The line of a kind that has no entry in the table."""
    return _line("info", f"{record.__struct_config__.tag} {getattr(record, 'task_id', '')}".rstrip())


def _failed(r: ev.Failure) -> Shown:
    what = "git" if isinstance(r, ev.GitFailed) else r.phase
    lines = [f"task {r.task_id} {what} failed: {_why(r)}"]
    if isinstance(r, ev.SetupFailed | ev.VerifyFailed | ev.GateFail) and r.hint:
        lines.append(f"hint: {r.hint}")
    return Shown("warn", lines)


def _stall(r: ev.AttemptHeartbeat | ev.CheckStalled) -> Shown:
    who, silence = f"task {r.task_id}", f"no output for {seconds(r.idle_ms or 0)}"
    if isinstance(r, ev.CheckStalled):
        who, silence = f"{who} {r.phase}", f"{silence} from `{r.command}`"
    if not r.stalled:
        return _line("info", f"{who} is active again")
    last = f"; its last line: {r.last_line}" if r.last_line else ""
    return _line("warn", f"{who} stalled: {silence}{last}")


def _usage_limited(r: ev.UsageLimited) -> Shown:
    return _line("warn", f"task {r.task_id} met {usage_limits.described(r)}: this run starts no more {r.agent}")


def _ignored(r: ev.WorkIgnored) -> Shown:
    problem = "which git ignores or `setup` made, so it will not land"
    return _line("warn", f"task {r.task_id} wrote {r.files}, {problem}; a copy is in {r.folder}")


def _left(r: ev.WorkLeft) -> Shown:
    return _line("warn", f"task {r.task_id} left work {r.place}, which will not land; to get it: {r.command}")


def _waits(r: ev.TaskWaiting | ev.AttemptHeartbeat) -> Shown:
    return _line("info", f"task {r.task_id} waits for {r.waits_for}")


def _completed(r: ev.AttemptCompleted) -> Shown:
    if r.note:
        return _line("warn", f"task {r.task_id} {r.phase} finished, but {r.note}")
    return _line("detail", f"task {r.task_id} {r.phase} finished in {seconds(r.duration_ms or 0)}")


def _rate_limit(r: ev.AttemptRateLimit) -> Shown:
    resets = f", resets {r.resets_at}" if r.resets_at else ""
    return _line("detail" if r.status == "allowed" else "warn", f"task {r.task_id} rate limit: {r.status}{resets}")


def _began(r: ev.RunStarted | ev.RunResumed, how: str) -> Shown:
    watch = [f"to watch it in a browser: {r.watch}"] if r.watch else []
    warnings = [f"warning: {warning}" for warning in r.warnings or ()]
    return Shown("info", [f"run {r.run_id} {how}; API at {r.url}", *watch, *warnings])


def _blocked(r: ev.TaskQuarantined) -> Shown:
    return Shown("error", failure_block(r.task_id, r))


def _asked(r: ev.ApprovalRequested) -> Shown:
    return Shown("warn", [f"task {r.task_id} waits for a person: {r.question}", f"approve: {r.command}"])


def _commands(checks: list[ev.Check]) -> str:
    return "; ".join(one.command for one in checks) or "no commands"


POLICY: dict[type[ev.Event], Callable[[Any], Shown]] = {
    ev.RunStarted: lambda r: _began(r, f"started from {r.base_branch}"),
    ev.RunResumed: lambda r: _began(r, "resumed"),
    ev.RunInterrupted: lambda r: _line("warn", f"run {r.run_id} interrupted by {r.reason}: stopping all agents"),
    ev.RunFinished: lambda r: _line(
        "good" if r.status == "success" else "error", banner(r.run_id, r.status, r.summary)
    ),
    ev.TaskStarted: lambda r: _line("detail", f"task {r.task_id} works on branch {r.branch}"),
    ev.SetupPassed: lambda r: _line("detail", f"task {r.task_id} setup passed: {_commands(r.checks)}"),
    ev.SetupFailed: _failed,
    ev.TaskWaiting: _waits,
    ev.UsageLimited: _usage_limited,
    ev.TaskPaused: lambda r: _line("info", f"task {r.task_id} is paused, and waits for {r.waits_for}"),
    ev.TaskRequeued: lambda r: _line("info", f"task {r.task_id} is queued again"),
    ev.TaskDone: lambda r: _line("good", f"task {r.task_id} done"),
    ev.TaskQuarantined: _blocked,
    ev.TaskRecalled: _blocked,
    ev.AttemptStarted: lambda r: _line("info", f"task {r.task_id} {r.phase} started: {r.agent} as {r.attempt_id}"),
    ev.AttemptHeartbeat: lambda r: _waits(r) if r.waits_for else _stall(r),
    ev.AttemptUsage: lambda r: _line("detail", f"task {r.task_id} wrote {r.usage.output_tokens} tokens"),
    ev.AttemptRateLimit: _rate_limit,
    ev.AttemptTools: lambda r: _line("detail", f"task {r.task_id} has {r.tool_count} MCP tools from {r.server}"),
    ev.ServerFailed: lambda r: _line("warn", f"task {r.task_id} goes without MCP server {r.server}: {r.cause}"),
    ev.AttemptCompleted: _completed,
    ev.AttemptFailed: _failed,
    ev.ReplyUnmarked: lambda r: _line("detail", f"task {r.task_id} replied without a STATUS line"),
    ev.WorkCommitted: lambda r: _line("detail", f"task {r.task_id} is at commit {r.commit}"),
    ev.WorkIgnored: _ignored,
    ev.WorkLeft: _left,
    ev.WorkMerged: lambda r: _line("detail", f"task {r.task_id} is merged with {r.onto}, and is verified again"),
    ev.WorkKept: lambda r: _line("info", f"to get the work of task {r.task_id}: {r.command}"),
    ev.CheckStalled: _stall,
    ev.WorkUnchanged: _failed,
    ev.VerifyRetry: lambda r: _line("detail", f"task {r.task_id} is verified again"),
    ev.VerifyPassed: lambda r: _line("detail", f"task {r.task_id} verify passed: {_commands(r.checks)}"),
    ev.VerifyFailed: _failed,
    ev.GatePass: lambda r: _line("detail", f"task {r.task_id} gate passed: {_commands(r.checks)}"),
    ev.GateFail: _failed,
    ev.GitFailed: _failed,
    ev.FixRung: lambda r: _line("detail", f"task {r.task_id} is on rung {r.rung} of the fix ladder"),
    ev.Decision: lambda r: _line("info", f"task {r.task_id} next: {r.action}, because {r.why}"),
    ev.BudgetExhausted: lambda r: _line("warn", f"task {r.task_id} is out of budget: {r.cause}"),
    ev.ApprovalRequested: _asked,
    ev.ApprovalRecalled: _asked,
    ev.ApprovalRevised: _asked,
    ev.ApprovalGranted: lambda r: _line("info", f"task {r.task_id} approval {r.approval_id} granted"),
    ev.ApprovalClosed: lambda r: _line("warn", f"task {r.task_id} approval {r.approval_id} closed: {r.reason}"),
    ev.SpendDebited: lambda r: _line("info", f"task {r.task_id} was given ${r.amount_usd}; ${r.balance_usd} is left"),
    ev.NoteAdded: lambda r: _line("detail", f"note from {r.author}: {r.text}"),
}


def decide(record: ev.Event) -> Shown:
    level, lines = POLICY.get(type(record), _info_default)(record)
    return Shown(level, [printable(line) for line in lines])


class Display:
    """The policy with its memory: who is stalled, and which blocks the recap repeats."""

    def __init__(self, verbose: bool = False) -> None:
        self._verbose = verbose
        self._stalled: frozenset[str | None] = frozenset()
        self._blocks: list[ev.TaskQuarantined] = []

    def offer(self, record: ev.Event) -> list[Shown]:
        """What to print now for a record that has just been journalled."""
        if isinstance(record, ev.AttemptHeartbeat):
            self._stalled, edge = heartbeat_edge(self._stalled, record)
            if not edge and not record.waits_for:
                return []
        elif isinstance(record, ev.TaskQuarantined):
            self._blocks.append(record)
        shown = decide(record)
        if shown.level == "detail" and not self._verbose:
            return []
        if not isinstance(record, ev.RunFinished):
            return [shown]
        go_on = [_line("info", printable(f"to go on: {record.resume}"))] if record.resume else []
        return [*self.recap(), *go_on, shown]

    def recap(self) -> list[Shown]:
        return [_line("error", printable(f"recap: {block.task_id} {_why(block)}")) for block in self._blocks]
