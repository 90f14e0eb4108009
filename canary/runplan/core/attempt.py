"""An agent's attempt at a task: how it is started, watched for silence, and judged when it ends."""

from typing import Any, Literal

from msgspec import UNSET, UnsetType

from canary.runplan.core.agents.catalogue import Catalogue
from canary.runplan.core.agents.outcome import AttemptOutcome, is_transient, judge
from canary.runplan.core.agents.prompts import coder_prompt, review_prompt
from canary.runplan.core.agents.replies import READERS, AgentResult
from canary.runplan.core.agents.status_line import read_status
from canary.runplan.core.agents.transcript import Transcript
from canary.runplan.core.context import Context, evidence
from canary.runplan.core.inputs.plan import Task
from canary.runplan.core.inputs.settings import Server
from canary.runplan.core.jobs import Job
from canary.runplan.core.messages import Exited, Output, Spawned, Tapped
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.phases import beside
from canary.runplan.core.records.state import TaskState
from canary.runplan.core.text import excerpt, seconds, timestamp

HEARTBEAT_MS_MAX = 10_000
_BEATS_PER_STALL = 2  # A reader takes a heartbeat older than `stall_s` for a stall, so they must come more often.
_LINGERS_FOR_A_COMMAND = 6  # Time for a last test run to report, though a dev server is waited for in vain.


def seat_of(task: Task, phase: str | None) -> str:
    return "review" if phase == "review" else task.seat


def binding_of(context: Context, task: Task, state: TaskState, seat: str) -> str:
    return state.bindings.get(seat) or context.settings.binding_for(seat, task.tier)


class AttemptJob(Job):
    def __init__(self, context: Context, task: Task, state: TaskState, phase: Literal["coder", "review"]) -> None:
        super().__init__(context, state, phase)
        seat = seat_of(task, phase)
        name = binding_of(context, task, state, seat)
        binding = context.settings.binding(name)
        agent = binding.agent or context.plan.meta.preset
        self.id = f"{context.run_id}.{task.id}.{state.attempts + 1}"
        self._ids: dict[str, Any] = {"task_id": task.id, "attempt_id": self.id}  # Each of its records has these.
        self.reader = READERS[agent]()
        self.transcript = Transcript(context.secrets, self.reader)
        self.pid: int | None = None
        self.beat_ms = context.now.mono_ms
        self.stalled = False
        self.waits_for: str | None = None  # The background work that the agent is quiet for, in a sentence.
        self._recorded = ev.Usage()
        self._result: AgentResult | None = None
        self._concluded_ms: int | None = None  # When the agent gave its STATUS or an error, if it has.
        servers = {
            key: one for key, one in context.settings.mcp.items() if one.seats is None or {seat, phase} & {*one.seats}
        }
        self._catalogues = {key: Catalogue(context.secrets, server=key, **self._ids) for key in servers}

        prompt = (review_prompt if phase == "review" else coder_prompt)(context.plan, task, state)
        context.write(beside(self.log_path, "prompt"), context.secrets.mask(prompt), fresh=True)
        context.write(beside(self.log_path, "raw"), "", fresh=True)
        context.emit(
            ev.AttemptStarted(
                **self._ids,
                seat=seat,
                phase=phase,
                binding=name,
                agent=agent,
                model=binding.model,
                log_path=self.log_path,
                mcp_servers=list(servers) or UNSET,
            )
        )
        budget_usd = context.budget_usd(state)
        left_usd = None if budget_usd is None else budget_usd - state.spent_usd
        taps = {key: beside(self.log_path, f"{key}.fifo") for key in servers}
        tapped = {key: Server([*context.tap, taps[key], *one.command], one.env) for key, one in servers.items()}
        argv = self.reader.argv(binding.model, phase == "coder", left_usd, [*self.reader.attach(tapped), *binding.args])
        env = {"RUNPLAN_SEAT": seat, "RUNPLAN_ATTEMPT_ID": self.id}
        self._spawn(argv, env, kind="agent", stdin=prompt, taps=taps)

    def on_spawned(self, spawned: Spawned) -> None:
        self.pid = spawned.pid
        self._beat()

    def on_tapped(self, tapped: Tapped) -> None:
        if record := self._catalogues[tapped.server].take(tapped.line):
            self.context.emit(record)

    def _note_result(self) -> None:
        result = self.reader.result
        if result is not self._result:
            is_final = result and (result.failure_class or read_status(result.text))
            self._result, self._concluded_ms = result, self.context.now.mono_ms if is_final else None

    def on_output(self, output: Output, final: bool = False) -> None:
        raw, log = self.transcript.feed(output.stream, output.data, final)
        self.context.write(self.log_path, log)
        if output.stream == "stdout":
            self.context.write(beside(self.log_path, "raw"), raw)
        for status, limit, resets_at in self.reader.rate_limits:
            self.context.emit(ev.AttemptRateLimit(**self._ids, status=status, limit=limit, resets_at=resets_at))
        self.reader.rate_limits.clear()
        if (usage := self.reader.usage) and usage != self._recorded:  # At once: a crash must not lose what was spent.
            self.context.emit(ev.AttemptUsage(**self._ids, usage=usage.since(self._recorded)))
            self._recorded = usage
        self._note_result()
        if output.data:
            self.active = self.context.now
            if self.stalled and not self.stopped:
                self._beat()

    def on_tick(self) -> None:
        settings = self.context.settings
        limit_ms = settings.timeout_s * 1000
        between_beats_ms = min(HEARTBEAT_MS_MAX, settings.stall_s * 1000 / _BEATS_PER_STALL)
        beat_due = self.context.now.mono_ms - self.beat_ms >= between_beats_ms
        for catalogue in self._catalogues.values():
            if record := catalogue.on_tick(self.context.now.mono_ms):
                self.context.emit(record)
        self._announce_wait()
        deadline_ms = self._command_deadline_ms()
        if self._is_lingering():
            self.stop(AttemptOutcome(None, None))
        elif deadline_ms is not None and self.context.now.mono_ms >= deadline_ms:
            self.stop(
                AttemptOutcome(None, f"its background work was still running: {self.reader.background.describe()}")
            )
        elif self._is_stalled() and (self.idle_ms >= settings.silence_limit_s * 1000 or self.age_ms >= limit_ms):
            self.stop(AttemptOutcome("stalled", f"no output for {seconds(self.idle_ms)}"))
        super().on_tick()
        if self.pid is not None and (beat_due or self._is_stalled() != self.stalled):
            self._beat()

    def _is_lingering(self) -> bool:
        reader = self.reader
        if reader.result is None or reader.background.open or reader.turn_due:
            return False
        return self.idle_ms >= self.context.settings.linger_s * 1000

    @property
    def _command_wait_ms(self) -> float:
        return _LINGERS_FOR_A_COMMAND * self.context.settings.linger_s * 1000

    def _command_deadline_ms(self) -> float | None:
        """When to stop an agent that has concluded, and stays only for commands that may never end."""
        background = self.reader.background
        if self._concluded_ms is None or not background.open or background.has_subagent or self.reader.turn_due:
            return None
        return self._concluded_ms + self._command_wait_ms

    def _announce_wait(self) -> None:
        """An agent that is quiet for its background work is not called stalled, so this says why it is quiet."""
        settings = self.context.settings
        if not self.reader.background.open:
            self.waits_for = None
            return
        if self.stopped or self.idle_ms < settings.linger_s * 1000:
            return
        if self._command_deadline_ms() is None:
            limit = f"until the time limit of {seconds(settings.timeout_s * 1000)}"
        else:
            limit = f"until {seconds(self._command_wait_ms)} after its result"
        waits_for = f"its background work ({self.reader.background.describe()}), at most {limit}"
        if waits_for != self.waits_for:
            self.waits_for = waits_for
            self.context.write(self.log_path, self.transcript.remark(f"the agent waits for {waits_for}"))
            self._beat(waits_for)

    def _is_stalled(self) -> bool:
        """A long build, in a tool call or in the background, is quiet but healthy; only the time limit ends it."""
        if self.reader.open_tools or self.reader.background.open:
            return False
        return self.idle_ms >= self.context.settings.stall_s * 1000

    def _beat(self, waits_for: str | UnsetType = UNSET) -> None:
        self.beat_ms, self.stalled = self.context.now.mono_ms, self._is_stalled()
        self.context.emit(
            ev.AttemptHeartbeat(
                **self._ids,
                pid=self.pid,
                last_activity=timestamp(self.active.wall_ms),
                idle_ms=self.idle_ms,
                stalled=self.stalled,
                last_line=self.transcript.tail.last_line()[0] if self.stalled else None,
                waits_for=waits_for,
            )
        )

    def on_exited(self, exited: Exited) -> bool:
        context, task_id, tail = self.context, self.state.id, self.transcript.tail
        self._drain()
        for record in filter(None, (catalogue.close() for catalogue in self._catalogues.values())):
            context.emit(record)
        failure_class, text = judge(self.reader, self.transcript, exited, self.stopped, self.phase == "review")
        if failure_class and tail.last_line()[0] is None:  # An empty log would explain nothing.
            self.on_output(Output(task_id, "stderr", f"[runplan] no output: {text}\n".encode(errors="replace")))
        if result := self.reader.result:
            context.write(beside(self.log_path, "reply"), context.secrets.mask(result.text), fresh=True)
        if failure_class == "reply-unmarked":
            context.emit(ev.ReplyUnmarked(**self._ids, reply_tail=tail.last_line()[0]))
        fields = evidence(self.log_path, tail) | self._ids
        fields.update(phase=self.phase, duration_ms=self.age_ms, exit_code=exited.code)
        fields.update(context_tokens=self.reader.context_tokens, context_window=self.reader.context_window)
        if failure_class:
            transient = is_transient(failure_class, self.reader, self.transcript)
            context.emit(ev.AttemptFailed(failure_class=failure_class, cause=text, transient=transient, **fields))
        else:
            del fields["output_tail"], fields["output_tail_cut"]
            context.emit(ev.AttemptCompleted(note=text, reply=excerpt(result.text) if result else None, **fields))
        return True
