"""The verify commands and the gate: which commands judge a task's work, and the record of how they went."""

from canary.engine.core import events as ev
from canary.engine.core.context import Context, evidence
from canary.engine.core.jobs import Job
from canary.engine.core.messages import Exited
from canary.engine.core.outcome import how_it_ended
from canary.engine.core.plan import Task, listed
from canary.engine.core.settings import SETTINGS_FILE
from canary.engine.core.state import TaskState
from canary.engine.core.text import Tail, excerpt
from canary.engine.core.transcript import Transcript

GATE_SOURCES = ("the task's verify", "meta.checks", "checks in runplan.toml")


class ChecksJob(Job):
    """Runs commands one after another, until one fails."""

    def __init__(self, context: Context, state: TaskState, phase: str, commands: list[tuple[str, str]]) -> None:
        super().__init__(context, state, phase)
        self.transcript = Transcript(context.secrets)
        self.checks = list(state.verified or []) if phase == "gate" else []
        self._todo = commands
        self._next()

    def _next(self) -> None:
        """Each command has a transcript of its own, so that a failure's tail holds nothing of the one before."""
        self._header = self.context.secrets.mask(f"$ {self._todo[0][0]}\n")
        line_break = "" if self.transcript.tail.text[-1:] in ("", "\n") else "\n"
        self.context.write(self.log_path, line_break + self._header)
        self.transcript = Transcript(self.context.secrets)
        self._spawn(["/bin/sh", "-c", self._todo[0][0]], {}, merge_streams=True)

    def on_exited(self, exited: Exited) -> bool:
        self._drain()
        command, source = self._todo.pop(0)
        ok = exited.code == 0 and self.stopped is None
        self.checks.append(ev.Check(command, source, ok, exited.code))
        if ok and self._todo:
            self._next()
            return False
        if ok:
            record_pass(self.context, self.state, self.phase, self.checks, self.age_ms)
            return True

        output = self.transcript.tail
        ending = self.stopped.text if self.stopped else exited.error or how_it_ended(exited.code)
        cause = f"`{excerpt(self.context.secrets.mask(command), 160)}`: {ending}" + (
            f": {said}" if (said := output.excerpt()) else ""
        )
        fields = evidence(self.log_path, output)
        if fields["log_tail"] is None:
            fields["log_tail"], fields["log_tail_cut"] = Tail(self._header).last_line()
        interrupted = self.stopped is not None and self.stopped.failure_class == "interrupted"
        fields.update(
            task_id=self.state.id,
            attempt_id=work_id(self.state),
            failure_class="interrupted" if interrupted else f"{self.phase}-failed",
            cause=cause,
            phase=self.phase,
            checks=self.checks,
            duration_ms=self.age_ms,
        )
        gate = self.phase == "gate"
        self.context.emit(ev.GateFail(violations=[cause], **fields) if gate else ev.VerifyFailed(**fields))
        return True


def work_id(state: TaskState) -> str | None:
    """The attempt whose work is being checked."""
    return state.last_work.attempt_id if state.last_work else None


def record_pass(
    context: Context, state: TaskState, phase: str, checks: list[ev.Check], duration_ms: int | None = None
) -> None:
    kind = ev.GatePass if phase == "gate" else ev.VerifyPassed
    context.emit(kind(task_id=state.id, attempt_id=work_id(state), checks=checks, duration_ms=duration_ms))


def start_verify(context: Context, task: Task, state: TaskState) -> Job | None:
    commands = [(command, GATE_SOURCES[0]) for command in listed(task.verify)]
    if not commands:
        record_pass(context, state, "verify", [])
        return None
    if state.failure and state.failure.phase == "verify":
        context.emit(ev.VerifyRetry(task_id=task.id, attempt_id=work_id(state)))
    return ChecksJob(context, state, "verify", commands)


def start_gate(context: Context, task: Task, state: TaskState) -> Job | None:
    """The task's verify commands have just passed on this very commit, so they count without a second run."""
    commands = [(command, GATE_SOURCES[1]) for command in listed(context.plan.meta.checks)]
    commands += [(command, GATE_SOURCES[2]) for command in listed(context.settings.checks)]
    if context.settings.budget_usd and SETTINGS_FILE in (state.files or "").split("\n"):
        _refuse(context, state, "gate-failed", f"the work changes {SETTINGS_FILE}, which holds its own budget")
    elif commands:
        return ChecksJob(context, state, "gate", commands)
    elif state.verified:
        record_pass(context, state, "gate", state.verified)
    else:
        _refuse(context, state, "no-check-commands", f"nothing checks this task: looked for {', '.join(GATE_SOURCES)}")
    return None


def _refuse(context: Context, state: TaskState, failure_class: ev.FailureClass, cause: str) -> None:
    log_path = context.new_log(state, "gate")
    context.write(log_path, cause + "\n")
    context.emit(
        ev.GateFail(
            task_id=state.id,
            attempt_id=work_id(state),
            failure_class=failure_class,
            cause=cause,
            phase="gate",
            checks=state.verified or [],
            violations=[cause],
            looked_for=list(GATE_SOURCES),
            **evidence(log_path, Tail(cause + "\n")),
        )
    )
