"""The engine's core: one input and the time in, effects out. It schedules tasks and ends the run."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterable

from msgspec import UNSET

from canary.engine.core import approvals, stages
from canary.engine.core import events as ev
from canary.engine.core import messages as msg
from canary.engine.core.context import Context
from canary.engine.core.errors import RunplanError
from canary.engine.core.jobs import Job
from canary.engine.core.outcome import AttemptOutcome
from canary.engine.core.plan import order_of
from canary.engine.core.settlement import settle
from canary.engine.core.state import TaskState
from canary.engine.core.text import wall_ms_of


class Engine:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._tasks = {task.id: task for task in context.plan.tasks}
        self._position = {task_id: index for index, task_id in enumerate(self._tasks)}
        self._dependents: dict[str, list[str]] = defaultdict(list)
        for task in context.plan.tasks:
            for dep in task.deps:
                self._dependents[dep].append(task.id)
        self._order = order_of(context.plan.tasks)
        self._ready: list[tuple[int, str]] = []  # A heap: tasks start in the plan's order.
        self._busy: dict[str, Job | None] = {}  # Each holds one of the `jobs` slots. None: it waits for git.
        self._parked: dict[str, None] = {}  # Tasks that wait for a person, and hold no slot.

    @property
    def finished(self) -> bool:
        return self.context.run.finished

    def start(self, started: ev.RunStarted, now: msg.Now) -> list[msg.Effect]:
        self.context.now = now
        self.context.emit(started)
        return self._advance()

    def resume(self, resumed: ev.RunResumed, retry: Iterable[str], now: msg.Now) -> list[msg.Effect]:
        """Go on from the folded state. Tasks in `retry` start afresh, with those that they had blocked."""
        context = self.context
        context.now = now
        context.emit(resumed)
        for state in list(context.run.tasks.values()):
            if attempt := state.open_attempt:
                context.emit(_abandoned(attempt, now))
            if state.block and state.block.failure_class == "interrupted":
                context.emit(ev.TaskRequeued(task_id=state.id))
        again = deque(retry)
        while again:
            task_id = again.popleft()
            if context.run.tasks[task_id].status == "blocked":
                context.emit(ev.TaskRequeued(task_id=task_id, afresh=True))
                again += self._dependents[task_id]
        self._recall()
        for state in list(context.run.tasks.values()):
            # A failure that only lacks its verdict must not wait for a slot or a wave, where Ctrl-C would hide it.
            while state.status == "running" and state.stage in ("climb", "quarantine"):
                stages.STAGES[state.stage](context, self._tasks[state.id], state)
            if state.status == "blocked":
                self._block_dependents(state.id)
            if state.branch and state.status in ("done", "blocked"):  # The engine may have died before it tidied up.
                context.effects.append(msg.Retire(state.id, state.branch, keep=state.status == "blocked"))
        return self._advance()

    def _recall(self) -> None:
        for state in self.context.run.tasks.values():
            if state.block:
                self.context.emit(ev.recalled(state.block))
            elif (
                state.approval
                and state.approval.status == "pending"
                and not approvals.expire(self.context, state.approval)
            ):
                self.context.emit(ev.recalled(state.approval.request))

    def step(self, message: msg.Input, now: msg.Now) -> list[msg.Effect]:
        self.context.now = now
        match message:
            case msg.Output():
                self._job(message.task_id).on_output(message)
            case msg.Tapped():
                self._job(message.task_id).on_tapped(message)
            case msg.Spawned():
                self._job(message.task_id).on_spawned(message)
            case msg.Exited():
                if self._job(message.task_id).on_exited(message):
                    self._drive(message.task_id)
            case msg.GitDone() | msg.GitRefused():
                self._on_git_reply(message)
            case msg.Tick():
                self._tick()
            case msg.Interrupt():
                self._interrupt(message.reason)
            case msg.Approve() | msg.Annotate():
                self._answer(message)
        return self._advance()

    def _on_git_reply(self, reply: msg.GitDone | msg.GitRefused) -> None:
        state = self.context.run.tasks[reply.task_id]
        if isinstance(reply, msg.GitDone):
            stages.on_git_done(self.context, state, reply)
        else:
            stages.on_git_refused(self.context, state, reply)
        self._drive(reply.task_id)

    def _job(self, task_id: str) -> Job:
        job = self._busy[task_id]
        assert job, f"task {task_id} runs no process"
        return job

    def _tick(self) -> None:
        for job in self._busy.values():
            if job:
                job.on_tick()
        for task_id in list(self._parked):
            approval = self.context.run.tasks[task_id].approval
            if approval and approvals.expire(self.context, approval):
                self._unpark(task_id)

    def _interrupt(self, reason: str) -> None:
        if self.context.run.interrupted or self.finished:
            return
        self.context.emit(ev.RunInterrupted(reason=reason))
        for job in self._busy.values():
            if job:
                job.stop(AttemptOutcome("interrupted", f"the run was stopped by {reason}"))

    def _answer(self, message: msg.Approve | msg.Annotate) -> None:
        context = self.context
        outcome: ev.Event | RunplanError
        try:
            if isinstance(message, msg.Approve):
                outcome = approvals.answer(context, message)
            else:
                key = f"note:{message.author}:{message.key}" if message.key else UNSET
                note = ev.NoteAdded(author=message.author, text=message.text, about=message.about, key=key)
                outcome = context.emit(note)
        except RunplanError as error:
            outcome = error
        context.effects.append(msg.Answer(message.request_id, outcome))
        for task_id in list(self._parked):
            approval = context.run.tasks[task_id].approval
            if approval and approval.status != "pending":
                self._unpark(task_id)

    def _unpark(self, task_id: str) -> None:
        del self._parked[task_id]
        self._enqueue(task_id)

    def _enqueue(self, task_id: str) -> None:
        heapq.heappush(self._ready, (self._position[task_id], task_id))

    def _drive(self, task_id: str) -> None:
        """Take a task through its stages until it waits for something or has settled."""
        context = self.context
        state = context.run.tasks[task_id]
        self._busy.pop(task_id, None)
        while state.status in ("pending", "running"):
            if context.run.interrupted and state.stage not in ("climb", "quarantine"):
                self._block_interrupted(state)
                return
            waits = stages.STAGES[state.stage](context, self._tasks[task_id], state)
            if waits == "person":
                self._parked[task_id] = None
                return
            if waits is not None:
                self._busy[task_id] = waits if isinstance(waits, Job) else None
                return
        if state.status == "blocked":
            self._block_dependents(task_id)
        self._order.done(task_id)

    def _block_interrupted(self, state: TaskState) -> None:
        cause = f"the run was stopped by {self.context.run.interrupted}"
        between_jobs = ev.Failure(task_id=state.id, failure_class="interrupted", cause=cause, phase=state.stage)
        stages.quarantine(self.context, state, state.cut_short or between_jobs)

    def _block_dependents(self, task_id: str) -> None:
        """Say at once what can no longer run, however late its wave."""
        blocked = deque([task_id])
        while blocked:
            dep = self.context.run.tasks[blocked.popleft()]
            for state in (self.context.run.tasks[dependent] for dependent in self._dependents[dep.id]):
                if state.status == "pending" and dep.block:
                    cause = f"it needs {dep.id}, which is blocked: {dep.block.failure_class}"
                    failure = ev.Failure(task_id=state.id, failure_class="dependency-blocked", cause=cause)
                    stages.quarantine(self.context, state, failure)
                    blocked.append(state.id)

    def _advance(self) -> list[msg.Effect]:
        context, run = self.context, self.context.run
        while not run.interrupted:
            for node in (fresh := self._order.get_ready()):
                if isinstance(node, str) and run.tasks[node].status in ("pending", "running"):
                    self._enqueue(node)
                else:
                    self._order.done(node)
            if fresh:
                continue
            if not self._ready or len(self._busy) >= context.settings.jobs:
                break
            self._drive(heapq.heappop(self._ready)[1])
        if not run.finished and not self._busy and (run.interrupted or not self._parked):
            for state in run.tasks.values():
                if state.status == "running":
                    self._block_interrupted(state)
            settlement = settle(run, ending=True)
            context.emit(ev.RunFinished(status=settlement.status, summary=settlement.summary))
        effects, context.effects = context.effects, []
        return effects


def _abandoned(attempt: ev.AttemptStarted, now: msg.Now) -> ev.AttemptFailed:
    return ev.AttemptFailed(
        task_id=attempt.task_id,
        attempt_id=attempt.attempt_id,
        failure_class="interrupted",
        cause="the engine died during this attempt",
        phase=attempt.phase,
        log_path=attempt.log_path,
        duration_ms=max(1, now.wall_ms - (wall_ms_of(attempt.ts) or now.wall_ms)),
    )
