"""Runs one case on virtual time, and records the history that the runner would.

The world stands in for runplan's host and for the runner. It carries out effects and decides nothing for
runplan: core, reply readers, journal codec, display and the stubs' personas are the real ones.
"""

import traceback
from pathlib import PurePath

import msgspec

from canary.agents.call_router import CallRouter
from canary.agents.ops import Invocation
from canary.agents.task_scripts import facts_of, scripts_for, secret_of
from canary.errors import InputError
from canary.history import (
    Call,
    Ending,
    Fetched,
    History,
    Hold,
    Intervention,
    Line,
    Printed,
    Snapshot,
    TaskFacts,
    task_truths,
)
from canary.history.history import Given, KeyTraces
from canary.history.snapshot import Crash
from canary.history.truth import calls_to_witness
from canary.runplan.core import messages as msg
from canary.runplan.core.context import Context
from canary.runplan.core.records import codec
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.masking import Secrets
from canary.runplan.core.records.phases import latest_logs
from canary.runplan.core.records.state import Run
from canary.runplan.core.settlement import settle
from canary.runplan.core.step import Core
from canary.runplan.core.views.display import Display
from canary.runplan.simulator.disk import RUN_ID, RUNS, Disk
from canary.runplan.simulator.person import Person
from canary.runplan.simulator.processes import AgentProcess, Process
from canary.runplan.simulator.repository import START, GitQueue, Repository
from canary.runplan.simulator.scheduler import Scheduler, TaskDelays
from canary.runplan.simulator.setup import plan_of, settings_of
from canary.runplan.simulator.stops import Stops
from canary.spec import Case, Sim
from canary.spec.scenario import Act
from canary.spec.virtual import ScriptedStop

_EPOCH_MS = 1_800_000_000_000
_TICK_MS = 100
_RESTART_MS = 300
_PAST_THE_STALL_MS = 500
_RECORDS_PER_TASK_MAX = 2000
_ROUNDING_USD = 1e-6  # The harness rounds money to this, so a task with less left has none.
_URL = "http://127.0.0.1:1"


class Spinning(Exception):
    """Raised from outside into a core that does not return."""


class _Killed(BaseException):
    pass


class World:
    def __init__(self, case: Case) -> None:
        scenario, scripts = case.scenario.file, scripts_for(case.scenario, case.seed)
        self.disk = Disk()
        self._sim = sim = scenario.sim or Sim()
        self._scripts, self._an_agent_hangs = scripts, scenario.hangs
        self._plan, self._settings = plan_of(case, sim, scripts), settings_of(case, sim)
        self._scheduler = scheduler = Scheduler()
        self._router = CallRouter(scripts, case.profile.file, lambda text, *_: text, scheduler.moment, case.seed)
        given = Given(
            io=case.io,
            isolated=True,
            time_limit_s=scenario.seconds,
            idle_limit_s=scenario.idle_seconds,
            secret=secret_of(scripts),
            mcp_servers=scenario.working_servers,
            began_ms=_EPOCH_MS,
            sim=sim,
        )
        tasks = facts_of(scripts, scenario.checks)
        self.history = History(profile=case.profile.file, given=given, tasks=tasks, calls=self._router.calls)
        self._person = Person(sim, scheduler, self._post)
        self._delays = {script.id: TaskDelays(sim.timing, script.id) for script in scripts}
        self.stops = Stops(sim.stops)
        self._lines: list[Line] = []
        self._processes: dict[str, Process] = {}
        self._repository = Repository(scenario.uncommitted, sim.troubles)
        self._git = GitQueue(self._repository, scheduler, self._delays, self._post)
        self._pid = 1000

    def run(self) -> History:
        history = self.history
        while history.seen.ending is None:
            try:
                self._run_runplan_once()
            except InputError:
                raise
            except Spinning:
                self._end("runaway", "its core did not return")
            except Exception as error:
                self._print(_traceback(error))
                self._end("exited", code=1)
            if history.seen.ending == "exited" and self.stops.under_way and self.stops.under_way.then != "leave":
                self._restart()
        history.tasks = [self._with_reasons_to_block(task) for task in history.tasks]
        history.seen.last_snapshot = self._snapshot(history.calls, live=False)
        secret = history.given.secret
        history.left.key_traces = KeyTraces(
            [path for path, text in self.disk.files.items() if secret and secret in text]
        )
        return history

    def _run_runplan_once(self) -> None:
        stop = self.stops.runplan_starts()
        try:
            self._start(self.disk.fold(), retries=stop is not None and stop.then == "retry")
            self._go_to_the_end()
        except _Killed:
            self._killed()

    def _snapshot(self, calls: list[Call], live: bool) -> Snapshot:
        return self.disk.snapshot(self.history, self._scheduler.moment(), self._lines[:], calls, live)

    def _now(self) -> msg.Now:
        return msg.Now(_EPOCH_MS + self._scheduler.now_ms, self._scheduler.now_ms)

    def _start(self, run: Run, retries: bool) -> None:
        secrets = Secrets(filter(None, [self.history.given.secret]))
        context = Context(RUN_ID, RUNS, self._plan, self._settings, secrets, run, logs=latest_logs(self.disk.files))
        self._core = core = Core(context)
        self._display = Display()
        self._scheduler.after(_TICK_MS, self._tick, repeats=True)
        self._person.watch()
        if not self.disk.journal:
            tasks, stall_ms = [task.id for task in self._plan.tasks], round(self._settings.stall_s * 1000)
            started = ev.RunStarted(tasks=tasks, base_branch="main", base_commit=START, url=_URL, stall_ms=stall_ms)
            self._perform(core.start(started, self._now()))
            return
        if retries:
            self._repository.clear_the_way()
        retry = [task.id for task in run.tasks.values() if retries and task.status == "blocked"]
        resumed = ev.RunResumed(url=_URL, base_commit=run.landed, torn_bytes=len(self.disk.torn))
        self.disk.torn = b""
        self._perform(core.resume(resumed, retry, self._now()))

    def _go_to_the_end(self) -> None:
        scheduler, history, settings = self._scheduler, self.history, self._settings
        expiry_s = settings.money.expiry_s if settings.money else 0
        limit_s = history.given.time_limit_s or (settings.timeout_s if self._an_agent_hangs else 0)
        patience_s = history.profile.max_gap_s + limit_s + expiry_s
        news_ms = scheduler.now_ms
        while not self._core.finished:
            if not scheduler.pending and self._end_a_hold():
                continue
            if scheduler.run_next() or scheduler.pending:
                news_ms = scheduler.now_ms
            elif scheduler.now_ms - news_ms > patience_s * 1000:
                return self._end("hung", f"for {patience_s:g} s, nothing happened and the harness did not exit")
            if len(self.disk.journal) > _RECORDS_PER_TASK_MAX * len(history.tasks):
                return self._end("runaway", f"it wrote over {_RECORDS_PER_TASK_MAX} records for each task")
        return self._end("exited", code=settle(self._core.context.run).exit_code)

    def _end(self, ending: Ending, detail: str | None = None, code: int | None = None) -> None:
        history = self.history
        history.seen.ending, history.seen.ending_detail, history.seen.exit_code = ending, detail, code
        at_work = {agent.stub.call.number for agent in self._agents()}
        for call in history.calls:
            call.was_abandoned = call.number in at_work
        for process in self._processes.values():
            process.mark_dead()
        self._processes.clear()
        self._git.clear()
        self._scheduler.clear()

    def _killed(self) -> None:
        history = self.history
        self._act("sigkill")
        self._git.outlive_runplan()
        self._end("exited", code=-9)
        if history.seen.crash is None:
            run = self.disk.fold()
            status = None if run.finished else Fetched("the status command", settle(run).banner)
            history.seen.crash = Crash(self._snapshot([], live=False), status)

    def _restart(self) -> None:
        self._scheduler.now_ms += _RESTART_MS
        self._act("restart")
        self.history.seen.ending = None

    def _act(self, act: Act) -> None:
        self.history.interventions.append(Intervention(self._scheduler.moment(), act))

    def _tick(self) -> None:
        self._scheduler.after(_TICK_MS, self._tick, repeats=True)
        self._post(msg.Tick())

    def _post(self, message: msg.Input) -> None:
        if isinstance(message, msg.Exited):
            del self._processes[message.task_id]
        if not self._core.finished:
            self._perform(self._core.step(message, self._now()))

    def _perform(self, effects: list[msg.Effect]) -> None:
        for effect in effects:
            if isinstance(effect, msg.Write):
                self.disk.write(effect)
            elif isinstance(effect, msg.Emit):
                self._emit(effect.record)
            elif isinstance(effect, msg.Spawn):
                self._spawn(effect)
            elif isinstance(effect, msg.Stop):
                self._processes[effect.task_id].stop()
            elif not isinstance(effect, msg.Answer):
                self._git.submit(effect)

    def _emit(self, record: ev.Event) -> None:
        line = codec.encode(record)
        how = self.stops.due(ev.KINDS[type(record)], not self.disk.journal, self._core.finished)
        if how in ("kill-before", "tear"):
            self.disk.torn = line[: len(line) // 2] if how == "tear" else b""
            raise _Killed
        self.disk.journal.append(line)
        if how == "kill-unprinted":
            raise _Killed
        for shown in self._display.offer(record):
            self._print(shown.lines)
        if how == "kill-after":
            raise _Killed
        if isinstance(record, ev.Decision) and record.wait_ms:  # The harness will go on, so the world is not at rest.
            self._scheduler.after(record.wait_ms + _TICK_MS, lambda: None)
        if how == "sigint":
            self._scheduler.after(0, self._interrupt)
        if isinstance(record, ev.ApprovalRequested) and not isinstance(record, ev.ApprovalRevised):
            self._person.asked(record)

    def _interrupt(self) -> None:
        self._act("sigint")
        self._post(msg.Interrupt("SIGINT"))

    def _print(self, lines: list[str]) -> None:
        at = self._scheduler.moment()
        self._lines += [Line(at, line.rstrip()) for text in lines for line in text.split("\n")]
        self.history.seen.printed.append(Printed(at, "\n".join([*lines, ""])))

    def _spawn(self, spawn: msg.Spawn) -> None:
        files = self._repository.files_for(spawn)
        kind = AgentProcess if spawn.kind == "agent" else Process
        process = kind(spawn, {} if files is None else files, self._scheduler, self._delays[spawn.task_id], self._post)
        self._processes[spawn.task_id] = process
        if files is None:
            process.alive = False
            self._scheduler.after(0, lambda: self._post(msg.Exited(spawn.task_id, None, "its clone is gone")))
            return
        if isinstance(process, AgentProcess):
            stub = self._router.enter(Invocation(spawn.argv[0], spawn.argv[1:], spawn.env, "/worktree"))
            process.attach(stub, self._sim.reads)
        elif self._sim.troubles.get(spawn.task_id) == "silent-check":
            process.silent_ms = round(self._settings.stall_s * 1000) + _PAST_THE_STALL_MS
        self._pid += 1
        process.start(self._pid)

    def _agents(self) -> list[AgentProcess]:
        return [process for process in self._processes.values() if isinstance(process, AgentProcess) and process.alive]

    def _end_a_hold(self) -> bool:
        """Nothing else is due, so all the evidence that will ever come is in. The sentinel goes last."""
        paused = [(agent, agent.pause) for agent in self._agents() if agent.pause]
        held = [(agent, pause) for agent, pause in paused if pause.kind == "hold"]
        if not held or len(held) < len(paused):  # One that hangs is work until the harness stops it.
            return False
        agent, pause = min(held, key=lambda pair: pair[0].spawn.task_id == self._scripts[-1].id)
        history, call = self.history, agent.stub.call
        wanted = calls_to_witness(task_truths(history), call.task_id)
        hold = Hold(call.number, agent.spawn.task_id, self._scheduler.moment())
        hold.snapshot = self._snapshot(wanted, live=True)
        history.holds.append(hold)
        then = pause.trigger.then if pause.trigger else []
        if not then or history.interventions:
            agent.resume()
            return True
        self.stops.under_way = ScriptedStop("kill-after", then="resume" if "restart" in then else "leave")
        if then[0] == "sigkill":
            self.disk.torn = self.disk.journal[-1][:40] if "tear-journal" in then else b""
            raise _Killed
        agent.resume(round(history.profile.grace_s * 1000))
        self._interrupt()
        return True

    def _with_reasons_to_block(self, task: TaskFacts) -> TaskFacts:
        """By the stubs' account and the person's, not the harness's."""
        sim = self._sim
        calls = [call for call in self.history.calls if call.task_id == task.id]
        spent_usd = sum(call.played.spent.cost_usd for call in calls)
        spent_all = sim.budget_usd and spent_usd >= sim.budget_usd - _ROUNDING_USD
        ran_out = sim.money and any(call.played.failure == "max-budget" and call.answered for call in calls)
        # Where the scenario does not say how such a task ends, that depends on the ladder and on a retry.
        is_troubled = (task.id in sim.troubles or sim.setup) and task.failure_class is None
        may_block = bool(spent_all or ran_out or is_troubled or task.id in self._person.refused)
        return msgspec.structs.replace(task, may_block=True) if may_block else task


def _traceback(error: Exception) -> list[str]:
    """As the interpreter would print it, without what differs from one machine to the next."""
    frames = [
        f"  {PurePath(frame.filename).name}, in {frame.name}" for frame in traceback.extract_tb(error.__traceback__)
    ]
    return ["Traceback (most recent call last):", *frames[-5:], f"{type(error).__name__}: {error}".partition("\n")[0]]
