"""Runs one case to its end, in the calling process, and returns what was seen."""

import selectors
import time
from collections import deque

from msgspec.structs import replace

from canary.agents import ops
from canary.agents.call_router import CallRouter, Clock
from canary.agents.stub_process import StubProcess
from canary.errors import CannotJudge
from canary.history import SIGNALS, Call, History, Intervention, Line, Moment, Snapshot
from canary.history.history import Given, Skip
from canary.history.interventions import InterventionKind
from canary.history.snapshot import Crash
from canary.runner import evidence
from canary.runner.asserted import probe
from canary.runner.clock.case_clock import CaseClock
from canary.runner.holds import Holds
from canary.runner.processes import isolation, origins, standstill, survivors
from canary.runner.processes.commands import CommandWatch
from canary.runner.processes.detached import DetachedParts
from canary.runner.questions import Questions
from canary.runner.relay import Outlet, Relay
from canary.runner.server.user import ServerUser, Stage
from canary.runner.stubs import real_cli
from canary.runner.stubs.script import StubScript
from canary.runner.stubs.server import StubServer
from canary.runner.stubs.work import CaseFolders
from canary.runner.terminal.harness_process import HarnessProcess
from canary.runner.terminal.printed import PrintedText
from canary.runner.terminal.screen import RenderedScreen
from canary.runner.triggers import Triggers
from canary.runner.watchdog import Cut, Overrun, Watchdog, stuck_on
from canary.runner.workspace import agents_work, earlier_record, work_places
from canary.runner.workspace.key_watch import KeyWatch
from canary.runner.workspace.users_work import branches
from canary.runner.workspace.workspace import Workspace
from canary.spec.scenario import Act, Trigger

_PROCESS_POLL_S = 0.1
_AGENTS_POLL_S = 0.5  # For a real one, once a stub has been called.
_AFTERMATH_S = 0.5  # How long a `tee` or a dying stub may stay silent after the harness has exited.
_SKIP_NOTED_S = 1.0
_SECOND_SIGNAL_S = 0.6  # After the first, as an impatient person would. The agent is still at work by then.
_KEPT_LINES_MAX = 500  # Of a harness that never called a stub. A stack trace with its source lines is long.


def _selector_for_terminals() -> selectors.BaseSelector:
    """On macOS, only `select` is sure to work on a terminal. Neither `poll` nor the default, `kqueue`, is."""
    return getattr(selectors, "EpollSelector", selectors.SelectSelector)()


def _router_for(workspace: Workspace, clock: Clock, twin: History | None) -> CallRouter:
    scenario = workspace.case.scenario.file
    # A scenario about a limit keeps its own times.
    min_seconds = None if scenario.seconds or scenario.idle_seconds else workspace.profile.agent.min_seconds
    router = CallRouter(
        workspace.scripts,
        workspace.profile,
        lambda text, script, seat: workspace.render(text, script.id, seat),
        clock,
        workspace.case.seed,
        min_seconds or 0.0,
        scenario,
        [call.prompt for call in twin.work_calls] if twin else [],
    )
    router.sessions.update(workspace.earlier.sessions)
    return router


def _empty_history(workspace: Workspace, router: CallRouter, isolated: bool, twin: History | None) -> History:
    """It shares the lists that the router will fill."""
    scenario = workspace.case.scenario.file
    given = Given(
        io=workspace.case.io,
        argv=workspace.start_command(),
        isolated=isolated,
        time_limit_s=scenario.seconds if workspace.profile.takes_a_limit else None,
        idle_limit_s=scenario.idle_seconds if workspace.profile.stall_args is not None else None,
        secret=workspace.secret,
        mcp_servers=scenario.working_servers,
        spare_calls=scenario.spare_calls,
        plan_footer=scenario.plan_footer,
        env=scenario.env,
        is_set_up=bool(scenario.env or scenario.setup or scenario.uncommitted or workspace.case.scenario.is_variation),
        task_texts=[task.desc for task in scenario.task if task.desc],
        earlier_calls=workspace.earlier.calls,
        earlier_argv=workspace.earlier.argv,
        left_out=[word for word in scenario.leaves_out if word in workspace.profile.command],
        passed_on=workspace.earlier.passed_on,
        ran_before=bool(scenario.earlier_task),
        earlier_run_was_killed=workspace.earlier.was_killed,
    )
    return History(
        profile=workspace.profile,
        given=given,
        tasks=workspace.facts(),
        script=router.script,
        calls=router.calls,
        tool_calls=router.side_calls.tool_calls,
        interventions=router.interventions,
        twin=twin,
    )


class Observer:
    def __init__(
        self,
        workspace: Workspace,
        isolated: bool,
        questions: Questions,
        outlet: Outlet | None,
        cut: Cut | None = None,
        twin: History | None = None,
        wants_origins: bool = False,
        is_survey: bool = False,
    ) -> None:
        self.workspace = workspace
        self._wants_origins = wants_origins
        if wants_origins:
            origins.ask_for_notes(workspace)
        case, scenario = workspace.case, workspace.case.scenario.file
        self.router = router = _router_for(workspace, self._now, twin)
        self.history = _empty_history(workspace, router, isolated, twin)
        self._is_survey = router.keeps_schemas = is_survey
        # An earlier run leaves the repository on any branch, and the same work on it.
        is_compared = is_survey or (scenario.needs_survey and not scenario.earlier_task)
        self._start_of_work = work_places.Start.of(workspace) if is_compared else None
        self._questions = questions
        self._key_watch = KeyWatch(workspace)
        self._seq = 0
        self._selector = _selector_for_terminals()
        self._clock = CaseClock(self._selector, exact_for_s=workspace.profile.max_gap_s / 2)
        self.history.given.skips_time = self._clock.skips
        self._skipped_s = 0.0  # As far as the history has it.
        self._state: object = None  # When it changes, something has happened.
        self._began = time.monotonic()
        self.history.given.began_ms = round(time.time() * 1000)
        self._screen = RenderedScreen(case.io)
        self._printed = PrintedText(self.history.seen.printed)
        self._watchdog = Watchdog(self.history, self._clock, cut or Cut())
        self._stubs = StubServer(workspace.socket, router, self._now, self._selector)
        workspace.began_ms = workspace.socket.stat().st_mtime_ns // 10**6
        self._triggers = Triggers(scenario.act, self.history, self._screen.lines, self._clock.idle_s)
        self._stubs.admits, self._stubs.vet = self._admits_an_agent, self._vet
        self._folders, self._undone = CaseFolders(workspace), agents_work.UndoneByAgents(router.calls)
        self._relay = Relay(outlet, self._selector) if outlet and isolated else None
        workspace.env.update(outlet.env if outlet else {})
        self._holds = Holds(
            self.history, self._now, self._clock.waited_s, self._snapshot_of_hold, questions.evidence_is_in
        )
        self._acts: deque[Act] = deque()  # Those that wait for the harness to be gone.
        self._second_signal: tuple[float, Act] | None = None  # With when it is due.
        router.side_calls.act = self._act_once
        if scenario.may_stop:
            self._record("obstacle")
        self._command_runs, self._processes_due = False, self._began + _PROCESS_POLL_S
        self._agents_due = self._processes_due
        self._detached = DetachedParts(self.history, self._stubs)
        self._server: ServerUser | None = None
        if server := workspace.profile.server:
            self._server = ServerUser(
                server, workspace, self.history, (self._screen.lines, self._show), self._terminate
            )
        self._start(self.history.given.argv)

    def _start(self, argv: list[str]) -> None:
        workspace = self.workspace
        self._harness = HarnessProcess([*workspace.fence, *argv], workspace.root, workspace.env, self.history.given.io)
        self._selector.register(self._harness.fd, selectors.EVENT_READ, lambda: None)
        self._selector.register(self._harness.process, selectors.EVENT_READ, lambda: None)
        commands = [command for task in self.history.tasks for command in task.verify]
        self._commands = CommandWatch(list(dict.fromkeys(commands)), self._harness.process.pid)

    def run(self) -> History:
        history = self.history
        while history.seen.ending is None:
            self._serve(self._next_duty_in_s())
            if self._harness_is_gone():
                self._after_exit()
            else:
                self._tend()
        self._drain()
        lines = self._read_screen()
        # What a harness has left running is still there for the scenario's assertions. One that we stop goes first.
        if history.seen.ending != "exited":
            isolation.kill_descendants()
        isolation.reap_orphans()
        for script in self._stubs.scripts:
            if not script.stub.call.ended:
                script.stub.call.was_abandoned = True
                script.stub.end(self._now())
        ended = self._now()  # The time that the assertions take is not the harness's.
        asserted = probe(self.workspace, history.script.assertions, "end")
        isolation.kill_descendants()
        self._clock.close()
        if self._relay:
            self._relay.drain()
        snapshot = evidence.snapshot(self.workspace, ended, lines, history.calls, live=False)
        self._inspect_workspace()
        earlier_record.note_in(history.left, self.workspace, snapshot)
        history.seen.last_snapshot = replace(snapshot, asserted=asserted)
        # What a variation varies may have gone from the harness, or be cut off by another variation.
        if not self.workspace.case.scenario.is_variation:
            history.script.unplayed = self._unplayed()
        if not history.can_be_judged:
            why = self._questions.why_no_call(history, lines, self.workspace.project)
            raise CannotJudge(why, "\n".join(line.text for line in lines[-_KEPT_LINES_MAX:]))
        return history

    def _unplayed(self) -> list[str]:
        words = self.workspace.case.scenario.file.leaves_out
        absent = [f"{word!r} in leaves_out" for word in words if word not in self.history.given.left_out]
        return [
            *self.router.side_calls.unplayed(),
            *self._triggers.unplayed(),
            *self.workspace.earlier.unplayed,
            *absent,
        ]

    def _vet(self, op: ops.Op, stub: StubProcess) -> ops.Op:
        self._clock.note_stub_move()
        self._undone.note(op, stub)
        if self._is_survey and stub.call.task_id:
            self._clock.note_programs_from_now_on()
        if self._wants_origins and stub.call.task_id and stub.has_result:
            self._wants_origins = False
            pid = next(one.pid for one in self._stubs.connections if any(call is stub.call for call in one.calls))
            self.history.seen.origins = origins.origins_of(pid, self.workspace) if pid else None
        return self._folders.vet(op, stub)

    def _inspect_workspace(self) -> None:
        history, workspace = self.history, self.workspace
        if workspace.users_work:
            history.left.users_work_lost = workspace.users_work.lost(
                workspace.root, workspace.git, workspace.git_on_origin
            )
        history.left.work_lost = agents_work.lost(workspace, history.calls)
        if start := self._start_of_work:
            history.left.work = work_places.of_all_work(workspace, start, history.calls)
        if start and self._is_survey:
            history.left.branches, history.left.earlier_branches = list(branches(workspace.git)), list(start.branches)
            top = f"{workspace.root}/"
            history.seen.programs = [[word.replace(top, "./") for word in one] for one in self._clock.noted_programs()]
        history.left.plans = [(text, evidence.read_file(path, path.name)) for path, text in workspace.plans.items()]
        if history.given.secret:
            history.left.key_traces = self._key_watch.traces(history.calls)

    def _now(self) -> Moment:
        self._seq += 1
        moment = Moment(self._seq, round((time.monotonic() - self._began) * 1000))
        if (skipped_s := self._clock.skipped_s - self._skipped_s) >= _SKIP_NOTED_S:
            self.history.seen.skips.append(Skip(moment, round(skipped_s * 1000)))
        self._skipped_s += skipped_s
        self.history.seen.skipped_ms = round(self._skipped_s * 1000)
        self.history.seen.lateness = self._clock.lateness
        return moment

    def _next_duty_in_s(self) -> float:
        due_at = [script.due_at for script in self._stubs.scripts]
        due_at += [self._second_signal[0]] if self._second_signal else []
        due_in_s = [self._holds.due_in_s, self._watchdog.due_in_s, self._triggers.due_in_s]
        return min(*due_in_s, *(one - time.monotonic() for one in due_at))

    def _drain(self) -> None:
        if self._harness.closed:
            return
        if text := self._harness.read():
            self._watchdog.printed_chars += len(text)
            at, began = self._now(), self._clock.spent_s()
            self._printed.add(text, at)
            self.history.seen.has_escapes |= "\x1b" in text
            # Slow for megabytes of repaints, and meanwhile the harness waits for us.
            self._harness.answer(self._screen.feed(text, at))
            self._watchdog.discount(taken := self._clock.spent_s() - began)
            self._holds.discount(taken)
        if self._harness.closed:
            self._selector.unregister(self._harness.fd)

    def _show(self, text: str) -> None:
        self._watchdog.printed_chars += len(text)
        self._screen.feed(text, self._now())

    def _terminate(self) -> None:
        if self._harness.process.poll() is None:
            self._harness.interrupt("sigterm")
        else:
            self._detached.terminate()

    def _read_screen(self) -> list[Line]:
        """Also brings up to date what the history says of the output."""
        if self._server:
            self._server.screen.read_logs()
        self._printed.update()
        self.history.seen.vanished = self._screen.vanished()
        self.history.seen.trimmed = self._screen.is_trimmed or self._printed.is_trimmed
        return self._screen.lines()

    def _serve(self, wait_s: float) -> None:
        ready = self._clock.sleep(wait_s)
        self._drain()  # First, so that what was printed before a stub's next move is ordered before it.
        for key, _ in ready:
            key.data()

    def _snapshot(self, calls: list[Call], live: bool = True) -> Snapshot:
        self._drain()
        self._key_watch.look()
        return evidence.snapshot(self.workspace, self._now(), self._read_screen(), calls, live)

    def _snapshot_of_hold(self, calls: list[Call]) -> Snapshot:
        snapshot, script = self._snapshot(calls), self.history.script
        if not any(call.task_id == script.asserted_hold and not call.ended for call in calls):
            return snapshot
        return replace(snapshot, asserted=probe(self.workspace, script.assertions, "hold"))

    def _harness_is_gone(self) -> bool:
        if self._harness.process in self._selector.get_map():
            if self._harness.process.poll() is None:
                return False
            self._selector.unregister(self._harness.process)
            self._clock.note_event()
            if self._harness.process.returncode == 0 and not self.history.did(*SIGNALS):
                self._detached.begin_waiting()
        if self._detached.are_awaited:
            self._detached.look(self._harness.closed)
        return not self._detached.are_awaited

    def _tend(self) -> None:
        now, began, scripts = time.monotonic(), self._clock.spent_s(), self._stubs.scripts
        for script in scripts:
            script.tend(now)
        self._watch_processes(now)
        self._intervene_if_due()
        works = self._command_runs or any(script.working for script in scripts)
        waits_for_us = not works and any(script.held for script in scripts)
        agents_run = works or waits_for_us
        moved = bool(self._server and self._server.tend(agents_run, self._watchdog.still_s))
        is_excused = self._command_runs or waits_for_us or moved
        overrun = self._watchdog.overrun(scripts, is_excused, may_be_done=not agents_run and self._need_not_exit())
        if overrun and overrun.ending == "hung" and self._stub_has_news():
            return
        if overrun and self._detached.are_awaited and not self.history.seen.detached:
            self._detached.are_awaited, overrun = False, None  # What hangs was only left behind.
        elif not agents_run:
            overrun = self._unless_it_is_done(overrun)
        if overrun:
            self._end_with(overrun)
        elif released := self._holds.tend(scripts, works):
            self._end_hold(released)
        self._note_events(moved)
        self._watchdog.discount(self._clock.spent_s() - began)

    def _need_not_exit(self) -> bool:
        return self._server.ends_by_standing_still if self._server else self._detached.are_awaited

    def _note_events(self, server_moved: bool) -> None:
        scripts = self._stubs.scripts
        stages = [(script, script.stub.has_result, script.held) for script in scripts]
        state = (len(self.history.calls), len(self.history.interventions), stages, self._command_runs)
        if server_moved or state != self._state:
            self._state = state
            # A harness may count its polls up to the short limit that we have given it.
            self._clock.note_event(polls_may_be_late=bool(scripts) and not self.history.given.time_limit_s)

    def _end_with(self, overrun: Overrun) -> None:
        seen = self.history.seen
        seen.ending, seen.ending_detail, seen.is_unproved = overrun
        if overrun.ending == "hung":
            for script in self._stubs.scripts:
                script.stub.call.stuck_on = stuck_on(script)
            agents = {connection.pid for connection in self._stubs.connections if connection.pid}
            seen.waits_on = standstill.what_they_wait_on(self._detached.processes(), agents)

    def _watch_processes(self, now: float) -> None:
        if now >= self._processes_due:
            self._command_runs, self._processes_due = self._commands.running(), now + _PROCESS_POLL_S
            isolation.reap_orphans()
        if now >= self._agents_due and self._clock.may_have_started_a_program():
            self._agents_due = now + (_AGENTS_POLL_S if self.history.calls else _PROCESS_POLL_S)
            if path := real_cli.running(self.workspace.caller_path, self.workspace.covered_agents):
                raise CannotJudge(f"the harness started a real agent, which we stopped. {real_cli.advice(path)}")

    def _unless_it_is_done(self, overrun: Overrun | None) -> Overrun | None:
        """A server, or a part that is detached, need not exit. When it has gone quiet, it may just be done."""
        history, stands_still = self.history, overrun is not None and overrun.ending == "hung"
        if self._server and overrun and stands_still:
            why = self._server.why_it_hangs()
            self._watchdog.note_progress()
            return overrun._replace(detail=why) if why else None
        if self._detached.are_awaited and not self._server:
            is_quiet = history.every_task_has_succeeded and self._watchdog.still_s >= history.profile.grace_s
            self._detached.are_awaited = not (stands_still or is_quiet)
            return None if stands_still else overrun
        if stands_still:
            history.seen.ports = self._detached.ports()
        return overrun

    def _stub_has_news(self) -> bool:
        return any(key.fileobj in self._stubs.sockets for key, _ in self._selector.select(0))

    def _end_hold(self, script: StubScript) -> None:
        pause = script.pause
        assert pause
        # The runner acts once a case, though a restart may hold again.
        if pause.trigger is None or self.history.did(*SIGNALS):
            script.resume()
            return
        self._act(pause.trigger)
        # The agent works on for a while, then ends, so that a harness that lets it finish can stop too.
        script.pause, script.since = ops.Pause("sleep", self.history.profile.grace_s), time.monotonic()

    def _intervene_if_due(self, an_agent_starts: bool = False) -> Trigger | None:
        if self._second_signal and time.monotonic() >= self._second_signal[0]:
            (_, signal), self._second_signal = self._second_signal, None
            self._act(Trigger(then=[signal]))
        if scripted := self._triggers.take_scripted(an_agent_starts):
            self._act(scripted)
        elif usual := self._triggers.take_usual():
            self._harness.type_keys(usual.keys or "")  # It is how the harness is always used, and so excuses nothing.
        return scripted

    def _admits_an_agent(self) -> bool:
        # An act between two calls comes before the next. An agent that starts as we kill the harness goes with it.
        due = self._intervene_if_due(an_agent_starts=True)
        return not (due and "sigkill" in due.then)

    def _act(self, trigger: Trigger) -> None:
        self._watchdog.note_progress()
        if trigger.keys:
            self._record("keys")
            self._harness.type_keys(trigger.keys)
        if "close-stdout" in trigger.then:
            self._close_stdout()
        elif trigger.then:
            signal, *later = trigger.then
            if later == [signal]:
                gap_s = min(_SECOND_SIGNAL_S, self.history.profile.grace_s / 2)
                self._second_signal = (time.monotonic() + gap_s, signal)
            else:
                self._acts += later
            self._record(signal)
            self._harness.interrupt(signal)

    def _act_once(self, trigger: Trigger) -> None:
        if not self.history.did(*SIGNALS):
            self._act(trigger)

    def _close_stdout(self) -> None:
        if not self._harness.closed:
            self._record("close-stdout")
            self._selector.unregister(self._harness.fd)
            self._harness.close_output()

    def _record(self, kind: InterventionKind) -> None:
        self.history.interventions.append(Intervention(self._now(), kind))

    def _after_exit(self) -> None:
        history, profile = self.history, self.history.profile
        killed = history.interruption is not None and history.interruption.kind == "sigkill"
        self._drain()
        if not killed:
            self._wait_for_stragglers()
        snapshot = self._snapshot([], live=False) if killed else None
        if "tear-journal" in self._acts and profile.journal:
            self._record(self._acts.popleft())
            evidence.tear_journal(self.workspace, profile.journal.path)
        if snapshot:
            status = evidence.ask_status(self.workspace, profile.status.command) if profile.status else None
            history.seen.crash = Crash(snapshot, status)
        if self._acts and profile.restart:
            self._record(self._acts.popleft())
            if not self._harness.closed:
                self._selector.unregister(self._harness.fd)
            self._watchdog.note_progress()
            self._start(self.workspace.command(profile.restart))
            if self._server:
                self._server.start_again()
            return
        history.seen.ending, history.seen.exit_code = "exited", self._exit_code()
        history.left.untraced = isolation.untraced_orphans()
        history.left.children = survivors.children(history)
        history.left.agents = survivors.agents(history, self._stubs) or self._detached.orphans

    def _exit_code(self) -> int | None:
        """None where it says nothing of the tasks: that of a launcher, or of a server that was told to stop."""
        was_told = self._server and (self._server.stage is Stage.STOPPING or self.history.did(*SIGNALS))
        return None if self.history.seen.detached or was_told else self._harness.process.returncode

    def _wait_for_stragglers(self) -> None:
        """What is still dying, or a logger that is behind, gets more time while it works or prints, up to the grace."""
        idle_s, waited_s = self._clock.idle_s, self._clock.waited_s
        deadline, latest = idle_s() + _AFTERMATH_S, waited_s() + max(_AFTERMATH_S, self.history.profile.grace_s)
        while self._has_survivors() or not self._harness.closed:
            if (left_s := min(deadline - idle_s(), latest - waited_s())) <= 0:
                return
            printed_chars = self._watchdog.printed_chars
            self._serve(left_s)
            if self._watchdog.printed_chars > printed_chars:
                deadline = idle_s() + _AFTERMATH_S

    def _has_survivors(self) -> bool:
        return bool(survivors.agents(self.history, self._stubs) or survivors.children(self.history))
