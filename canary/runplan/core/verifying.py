"""The commands of `setup` and the verify commands: which they are, and the record of how they went.

The phase `verify` runs the task's own, and the phase `gate` the project-wide ones.
"""

from canary.runplan.core import advice
from canary.runplan.core.agents.outcome import how_it_ended
from canary.runplan.core.agents.transcript import Transcript
from canary.runplan.core.context import Context, evidence
from canary.runplan.core.inputs.plan import Task, listed
from canary.runplan.core.inputs.settings import SETTINGS_FILE
from canary.runplan.core.jobs import Job
from canary.runplan.core.messages import Exited, Output
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.state import Stage, TaskState
from canary.runplan.core.text import Tail, excerpt

_SOURCES = ("the task's verify", "meta.checks", "checks in runplan.toml")
_COMMAND_CHARS_MAX = 160

# By the task's stage. `setup` has passed before the coder, so a later failure of it is likely the work's doing.
_CLASSES: dict[Stage, ev.FailureClass] = {
    "coder": "launch-failed",
    "verify": "verify-failed",
    "gate": "gate-failed",
    "review": "gate-failed",
}


class CommandsJob(Job):
    """Runs commands one after another, until one fails."""

    def __init__(self, context: Context, state: TaskState, phase: str, commands: list[tuple[str, str]]) -> None:
        super().__init__(context, state, phase)
        self.transcript = Transcript(context.secrets)
        self.checks = list(state.verified or []) if phase == "gate" else []
        self._todo = commands
        self._stalled: ev.CheckStalled | None = None
        self._next()

    def _next(self) -> None:
        """Each command has a transcript of its own, so that a failure's tail holds nothing of the one before."""
        self._header = self.context.secrets.mask(f"$ {self._todo[0][0]}\n")
        line_break = "" if self.transcript.tail.text[-1:] in ("", "\n") else "\n"
        self.context.write(self.log_path, line_break + self._header)
        self.transcript = Transcript(self.context.secrets)
        self._on_activity()
        argv = ["/bin/sh", "-c", self._todo[0][0]]
        if self.phase == "setup":
            self._spawn(argv, {"RUNPLAN_CHECKOUT": self.context.checkout}, kind="setup")
        else:
            self._spawn(argv, {}, kind="check")

    def on_output(self, output: Output, final: bool = False) -> None:
        super().on_output(output, final)
        if output.data and not self.stopped:
            self._on_activity()

    def _on_activity(self) -> None:
        self.active = self.context.now
        if self._stalled:
            command, self._stalled = self._stalled.command, None
            self.context.emit(ev.CheckStalled(task_id=self.state.id, phase=self.phase, command=command, stalled=False))

    def on_tick(self) -> None:
        """A silent command is announced, and not stopped before the time limit: a healthy build may say nothing."""
        super().on_tick()
        if self._stalled or self.stopped or self.idle_ms < self.context.settings.stall_s * 1000:
            return
        self._stalled = ev.CheckStalled(
            task_id=self.state.id,
            phase=self.phase,
            command=self._shown(self._todo[0][0]),
            stalled=True,
            idle_ms=self.idle_ms,
            last_line=self.transcript.tail.last_line()[0],
        )
        self.context.emit(self._stalled)

    def on_exited(self, exited: Exited) -> bool:
        self.context.learn_secrets(exited.variables)
        self._drain()
        command, source = self._todo.pop(0)
        ok = exited.code == 0 and exited.error is None and self.stopped is None
        self.checks.append(ev.Check(command, source, ok, exited.code))
        if ok and self._todo:
            self._next()
            return False
        if ok:
            record_pass(self.context, self.state, self.phase, self.checks, self.age_ms)
        else:
            self.context.emit(self._failure(self._cause(command, exited)))
        return True

    def _shown(self, command: str) -> str:
        return excerpt(self.context.secrets.mask(command), _COMMAND_CHARS_MAX)

    def _cause(self, command: str, exited: Exited) -> str:
        ending = self.stopped.text if self.stopped else exited.error or how_it_ended(exited.code)
        cause = f"`{self._shown(command)}`: {ending}"
        if said := self.transcript.tail.excerpt():
            cause += f": {said}"
        return f"after a merge with the branch as it is now, {cause}" if self.state.merged else cause

    def _failure(self, cause: str) -> ev.Failure:
        fields = evidence(self.log_path, self.transcript.tail)
        if fields["log_tail"] is None:
            fields["log_tail"], fields["log_tail_cut"] = Tail(self._header).last_line()
        fields.update(
            task_id=self.state.id,
            attempt_id=work_id(self.state),
            failure_class=_CLASSES[self.state.stage],
            cause=cause,
            phase=self.phase,
            checks=self.checks,
            duration_ms=self.age_ms,
        )
        if self.stopped and self.stopped.failure_class == "interrupted":
            fields["failure_class"] = "interrupted"
        elif self.state.stage != "coder":
            fields["hint"] = advice.what_the_checkout_lacks(self.context, self.state)
        if self.phase == "setup":
            return ev.SetupFailed(**fields)
        return ev.GateFail(violations=[cause], **fields) if self.phase == "gate" else ev.VerifyFailed(**fields)


def work_id(state: TaskState) -> str | None:
    """The attempt whose work is being verified."""
    return state.last_work.attempt_id if state.last_work else None


def record_pass(
    context: Context, state: TaskState, phase: str, checks: list[ev.Check], duration_ms: int | None = None
) -> None:
    if phase == "setup":
        context.emit(ev.SetupPassed(task_id=state.id, checks=checks, duration_ms=duration_ms))
        context.clones[state.id] = "has-run-setup"
        return
    kind = ev.GatePass if phase == "gate" else ev.VerifyPassed
    context.emit(kind(task_id=state.id, attempt_id=work_id(state), checks=checks, duration_ms=duration_ms))


def commands_of(context: Context, task: Task, phase: str) -> list[tuple[str, str]]:
    """Each with its source. The phase `gate` leaves out the task's own, which have just passed on this very commit."""
    if phase == "setup":
        return [(command, "setup in runplan.toml") for command in listed(context.settings.setup)]
    if phase == "verify":
        return [(command, _SOURCES[0]) for command in listed(task.verify)]
    commands = [(command, _SOURCES[1]) for command in listed(context.plan.meta.checks)]
    return commands + [(command, _SOURCES[2]) for command in listed(context.settings.checks)]


def start(context: Context, state: TaskState, commands: list[tuple[str, str]]) -> Job | None:
    """Start the commands of the task's stage. None: there was nothing to wait for, and the outcome is recorded."""
    if state.stage == "gate":
        return _start_project_wide(context, state, commands)
    if not commands:
        record_pass(context, state, "verify", [])
        return None
    if state.failure and state.failure.phase == "verify" and not state.merged:
        context.emit(ev.VerifyRetry(task_id=state.id, attempt_id=work_id(state)))
    return CommandsJob(context, state, "verify", commands)


def _start_project_wide(context: Context, state: TaskState, commands: list[tuple[str, str]]) -> Job | None:
    if context.settings.budget_usd and SETTINGS_FILE in (state.files or "").split("\n"):
        _refuse(context, state, "gate-failed", f"the work changes {SETTINGS_FILE}, which holds its own budget")
    elif commands:
        return CommandsJob(context, state, "gate", commands)
    elif state.verified:
        record_pass(context, state, "gate", state.verified)
    else:
        _refuse(context, state, "no-check-commands", f"nothing verifies this task: looked for {', '.join(_SOURCES)}")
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
            looked_for=list(_SOURCES),
            **evidence(log_path, Tail(cause + "\n")),
        )
    )
