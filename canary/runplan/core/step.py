"""runplan's core: one input and the time in, effects out. It schedules tasks and ends the run."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterable

from msgspec import UNSET
from msgspec.structs import replace

from canary.runplan.core import approvals, git_replies, stages
from canary.runplan.core import messages as msg
from canary.runplan.core.advice import resume_action
from canary.runplan.core.agents.outcome import AttemptOutcome
from canary.runplan.core.context import Context
from canary.runplan.core.errors import RunplanError
from canary.runplan.core.git_requests import GitRequests
from canary.runplan.core.inputs.plan import order_of
from canary.runplan.core.jobs import Job
from canary.runplan.core.ladder import Pause
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.state import TaskState
from canary.runplan.core.settlement import settle
from canary.runplan.core.text import wall_ms_of


class Core:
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
        self._busy: dict[str, Job | None] = {}  # Each holds one of the `jobs` slots. None: it runs no process.
        self._paused: dict[str, Pause] = {}  # Those of them that back off: no other task is sent into the trouble.
        self._parked: dict[str, None] = {}  # Tasks that wait for a person, and hold no slot.
        self._saving: set[str] = set()  # The branches of blocked tasks, until git has put their work there.
        self._git = GitRequests(context)

    @property
    def finished(self) -> bool:
        return self.context.run.finished

    def start(self, started: ev.RunStarted, now: msg.Now) -> list[msg.Effect]:
        self.context.now = now
        self.context.emit(started)
        return self._advance()

    def resume(
        self, resumed: ev.RunResumed, retry: Iterable[str], now: msg.Now, merged_by_hand: Iterable[str] = ()
    ) -> list[msg.Effect]:
        """Go on from the folded state. Tasks in `retry` are queued again, with those that they had blocked.

        Those of them whose work the user has put on the branch need no coder, but the branch must pass their commands.
        """
        context = self.context
        context.now = now
        context.emit(replace(resumed, version=ev.FORMAT_VERSION))
        for state in list(context.run.tasks.values()):
            if attempt := state.open_attempt:
                context.emit(_abandoned(attempt, state))
            if state.goes_on_at_resume:
                context.emit(ev.TaskRequeued(task_id=state.id))
            self._tidy_up(state)  # runplan may have died before it did.
        for task_id in merged_by_hand:
            context.emit(ev.TaskRequeued(task_id=task_id, lands_again=True))
            context.emit(ev.WorkMerged(task_id=task_id, commit=context.run.landed or "", onto=context.run.landed or ""))
        self._requeue(retry)
        self._recall()
        approvals.follow_the_balance(context)
        for state in list(context.run.tasks.values()):
            # A failure that only lacks its verdict must not wait for a slot or a wave, where Ctrl-C would hide it.
            while state.status == "running" and state.stage in ("climb", "quarantine"):
                stages.STAGES[state.stage](context, self._tasks[state.id], state)
                self._tidy_up(state)
            if state.status == "blocked":
                self._block_dependents(state.id)
        return self._advance()

    def _requeue(self, task_ids: Iterable[str]) -> None:
        tasks = self.context.run.tasks
        for state in (tasks[task_id] for task_id in task_ids):
            if state.status == "blocked":
                lands_again = state.retry_from is not None
                self.context.emit(ev.TaskRequeued(task_id=state.id, afresh=not lands_again, lands_again=lands_again))
        to_look_at = deque(self._tasks)
        while to_look_at:
            task_id = to_look_at.popleft()
            if self._is_blocked_for_nothing(tasks[task_id]):
                self.context.emit(ev.TaskRequeued(task_id=task_id, afresh=True))
                to_look_at += self._dependents[task_id]

    def _is_blocked_for_nothing(self, state: TaskState) -> bool:
        """Whether it was blocked for a dependency, and none of them is blocked any more."""
        if state.block is None or state.block.failure_class != "dependency-blocked":
            return False
        return all(self.context.run.tasks[dep].status != "blocked" for dep in self._tasks[state.id].deps)

    def _tidy_up(self, state: TaskState) -> None:
        """See to the clones of a task that has settled. A resume needs those of an interrupted one as they are."""
        if state.branch is None or state.kept or state.goes_on_at_resume:
            return
        if state.status == "done":
            self.context.effects.append(msg.Retire(state.id, state.branch))
        elif state.status == "blocked":
            self._saving.add(state.branch)
            self.context.effects.append(
                msg.SaveWork(
                    state.id,
                    state.branch,
                    state.base_commit or "",
                    state.commit or "",
                    state.has_uncommitted_work,
                    keeps_clone=state.retry_from is not None,
                )
            )

    def _recall(self) -> None:
        for state in self.context.run.tasks.values():
            for left in list(state.left.values()):
                self.context.emit(left)
            if state.block:
                self.context.emit(ev.recalled(state.block))
                if state.kept:
                    self.context.emit(state.kept)
            elif (approval := state.approval) and approval.status == "pending":
                approvals.expire(self.context, approval)
                if approval.status == "pending":
                    self.context.emit(ev.recalled(approval.request))

    def step(self, message: msg.Input, now: msg.Now) -> list[msg.Effect]:
        self.context.now = now
        match message:
            case msg.Output() | msg.Tapped() | msg.Spawned() | msg.Exited():
                self._on_process(message)
            case msg.GitDone() | msg.GitMerged() | msg.GitRefused() | msg.GitBusy():
                self._on_git_reply(message)
            case msg.KeptAside():
                git_replies.on_kept_aside(self.context, self.context.run.tasks[message.task_id], message)
            case msg.WorkSaved():
                self._saving.discard(message.branch)
                git_replies.on_saved(self.context, self.context.run.tasks[message.task_id], message)
            case msg.Tick():
                self._tick()
            case msg.Interrupt():
                self._interrupt(message.reason)
            case msg.Approve() | msg.Annotate():
                self._answer(message)
        return self._advance()

    def _on_process(self, message: msg.Output | msg.Tapped | msg.Spawned | msg.Exited) -> None:
        job = self._busy[message.task_id]
        assert job, f"task {message.task_id} runs no process"
        match message:
            case msg.Output():
                job.on_output(message)
            case msg.Tapped():
                job.on_tapped(message)
            case msg.Spawned():
                job.on_spawned(message)
            case msg.Exited():
                if job.on_exited(message):
                    self._drive(message.task_id)

    def _on_git_reply(self, reply: msg.GitReply) -> None:
        if isinstance(reply, msg.GitBusy) and not self.context.run.interrupted:
            gave_up = self._git.on_busy(reply)
            if gave_up is None:
                return
            reply = gave_up
        request = self._git.close(reply.task_id)
        git_replies.on_reply(self.context, self.context.run.tasks[reply.task_id], request, reply)
        self._drive(reply.task_id)

    def _tick(self) -> None:
        for job in self._busy.values():
            if job:
                job.on_tick()
        self._git.on_tick()
        for task_id, pause in list(self._paused.items()):
            if self.context.now.mono_ms >= pause.until_ms:
                self._drive(task_id)
        for task_id in self._parked:
            if approval := self.context.run.tasks[task_id].approval:
                approvals.expire(self.context, approval)

    def _interrupt(self, reason: str) -> None:
        if self.context.run.interrupted or self.finished:
            return
        self.context.emit(ev.RunInterrupted(reason=reason))
        for job in self._busy.values():
            if job:
                job.stop(AttemptOutcome("interrupted", f"the run was stopped by {reason}"))
        for task_id in self._git.not_with_git():
            self._git.close(task_id)
            self._drive(task_id)
        for task_id in list(self._paused):
            self._drive(task_id)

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

    def _unpark_answered(self) -> None:
        for task_id in list(self._parked):
            approval = self.context.run.tasks[task_id].approval
            if approval and approval.status != "pending":
                self._unpark(task_id)

    def _unpark(self, task_id: str) -> None:
        del self._parked[task_id]
        self._enqueue(task_id)

    def _enqueue(self, task_id: str) -> None:
        heapq.heappush(self._ready, (self._position[task_id], task_id))

    def _drive(self, task_id: str) -> None:
        """Take a task through its stages until it waits for something or has settled."""
        state = self.context.run.tasks[task_id]
        self._busy.pop(task_id, None)
        self._paused.pop(task_id, None)
        waits = self._play_stages(state)
        is_landing = isinstance(waits, msg.Land) or (state.merged is not None and state.status == "running")
        if not is_landing:
            self._git.end_turn_of(task_id)
        if isinstance(waits, Job):
            self._busy[task_id] = waits
        elif isinstance(waits, Pause):
            self._busy[task_id], self._paused[task_id] = None, waits
        elif waits == "person":
            self._parked[task_id] = None
        elif isinstance(waits, msg.GitRequest):
            self._busy[task_id] = None
            self._git.ask(waits)
        elif waits is None:
            self._on_settled(state)

    def _play_stages(self, state: TaskState) -> stages.Waits:
        """None if the task has settled."""
        while state.status in ("pending", "running"):
            if self.context.run.interrupted and state.stage not in ("climb", "quarantine"):
                self._block_interrupted(state)
            elif waits := stages.STAGES[state.stage](self.context, self._tasks[state.id], state):
                return waits
        return "resume" if state.block and state.block.failure_class == "interrupted" else None

    def _on_settled(self, state: TaskState) -> None:
        self._tidy_up(state)
        if state.status == "blocked":
            self._block_dependents(state.id)
        if not state.goes_on_at_resume:  # Otherwise its wave is not over.
            self._order.done(state.id)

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
        self._start_tasks()
        if not self.finished and self._has_nothing_to_wait_for():
            self._finish()
        effects, self.context.effects = self.context.effects, []
        return effects

    def _start_tasks(self) -> None:
        run = self.context.run
        while not run.interrupted:
            self._unpark_answered()
            for node in (fresh := self._order.get_ready()):
                if isinstance(node, str) and run.tasks[node].status in ("pending", "running"):
                    self._enqueue(node)
                else:
                    self._order.done(node)
            if fresh:
                continue
            if not self._ready or len(self._busy) >= self.context.settings.jobs:
                break
            self._drive(heapq.heappop(self._ready)[1])

    def _has_nothing_to_wait_for(self) -> bool:
        if self._busy or self._saving:
            return False
        # A run that stops early asks its open questions again when it is resumed.
        return not self._parked or self.context.run.stops_early

    def _finish(self) -> None:
        context, run = self.context, self.context.run
        for state in run.tasks.values():
            if state.status == "running" and run.interrupted:
                self._block_interrupted(state)
            elif state.status == "running":  # It was parked when a usage limit ended the run.
                context.emit(ev.TaskPaused(task_id=state.id, waits_for="a person, once the run is resumed"))
        settlement = settle(run, ending=True)
        resume = resume_action(context.runs_dir, context.run_id).command if run.stops_early else None
        context.emit(ev.RunFinished(status=settlement.status, summary=settlement.summary, resume=resume))


def _abandoned(attempt: ev.AttemptStarted, state: TaskState) -> ev.AttemptFailed:
    """It lasted until its last record. Nothing ran between that and the resume."""
    began_ms, last_ms = wall_ms_of(attempt.ts), wall_ms_of(state.last_ts)
    return ev.AttemptFailed(
        task_id=attempt.task_id,
        attempt_id=attempt.attempt_id,
        failure_class="interrupted",
        cause="runplan died during this attempt",
        phase=attempt.phase,
        log_path=attempt.log_path,
        duration_ms=max(1, last_ms - began_ms) if began_ms and last_ms else None,
    )
