"""A job is what a task has running: an agent's attempt, or a list of `setup` or verify commands.

A job holds what is not worth a record (readers, clocks) and ends in one record that says how it went.
"""

from typing import Any

from canary.runplan.core.agents.outcome import AttemptOutcome
from canary.runplan.core.agents.transcript import Transcript
from canary.runplan.core.context import Context
from canary.runplan.core.messages import Exited, Output, Spawn, Spawned, Stop, Tapped
from canary.runplan.core.records.state import TaskState
from canary.runplan.core.text import seconds


class Job:
    """What both kinds share: a log, a time limit and a way to be stopped."""

    transcript: Transcript

    def __init__(self, context: Context, state: TaskState, phase: str) -> None:
        self.context = context
        self.state = state
        self.phase = phase
        self.log_path = context.new_log(state, phase)
        self.started_ms = context.now.mono_ms
        self.active = context.now  # When its process last wrote something.
        self.stopped: AttemptOutcome | None = None

    @property
    def age_ms(self) -> int:
        return max(1, self.context.now.mono_ms - self.started_ms)

    @property
    def idle_ms(self) -> int:
        return self.context.now.mono_ms - self.active.mono_ms

    def on_spawned(self, spawned: Spawned) -> None:
        pass

    def on_tapped(self, tapped: Tapped) -> None:
        pass

    def on_output(self, output: Output, final: bool = False) -> None:
        self.context.write(self.log_path, self.transcript.feed(output.stream, output.data, final)[1])

    def on_tick(self) -> None:
        self.context.write(self.log_path, self.transcript.flush())
        limit_ms = self.context.settings.timeout_s * 1000
        if self.age_ms >= limit_ms:
            self.stop(AttemptOutcome("timeout", f"still running after {seconds(limit_ms)}"))

    def on_exited(self, exited: Exited) -> bool:
        """Whether the job is over."""
        raise NotImplementedError

    def stop(self, why: AttemptOutcome) -> None:
        if self.stopped is None:
            self.stopped = why
            self.context.effects.append(Stop(self.state.id))

    def _drain(self) -> None:
        for stream in self.transcript.unfinished():
            self.on_output(Output(self.state.id, stream, b""), final=True)

    def _spawn(self, argv: list[str], env: dict[str, str], **more: Any) -> None:
        env = {"RUNPLAN_RUN_ID": self.context.run_id, "RUNPLAN_TASK_ID": self.state.id, **env}
        state = self.state
        self.context.effects.append(Spawn(state.id, state.branch or "", state.clone_user, argv, env, **more))
