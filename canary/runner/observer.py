"""Runs one case to its end, in the calling process, and returns what was seen."""

import selectors
import subprocess
import time
from pathlib import Path

from canary.agents import ops
from canary.agents.cast import cast
from canary.agents.director import Director
from canary.model.case import Case
from canary.model.errors import CannotJudge
from canary.model.history import Call, Ending, History, Look, Moment, Printed
from canary.runner import evidence, isolation
from canary.runner.commands import CommandWatch
from canary.runner.holds import Holds, Satisfied
from canary.runner.screen import Screen
from canary.runner.switchboard import StubLine, Switchboard
from canary.runner.terminal import Terminal
from canary.runner.workspace import Workspace

CASE_SECONDS_MAX = 1800
PRINTED_CHARS_MAX = 32 << 20
CALLS_PER_TASK_MAX = 50

_POLL_S = 0.01
_COMMAND_POLL_S = 0.05
_AFTERMATH_S = 0.5  # How long a `tee` or a dying stub may take after the engine has exited.


class Observer:
    def __init__(self, case: Case, scratch: Path, caller_path: str, isolated: bool, satisfied: Satisfied) -> None:
        roles = cast(case.scenario, case.seed)
        self.workspace = workspace = Workspace(case, roles, scratch, caller_path)
        workspace.build()  # Before the command is looked up: it may be a stub, or something that `setup` makes.
        director = Director(
            roles, workspace.profile, lambda text, role, seat: workspace.render(text, role.id, seat), case.seed
        )
        self.history = History(
            workspace.profile,
            case.io,
            isolated=isolated,
            time_limit_s=case.scenario.file.seconds,
            argv=workspace.argv(),
            tasks=workspace.facts(),
            calls=director.calls,
        )
        self._scratch = scratch
        self._seq = 0
        self._began = self._progress = time.monotonic()
        self._printed_chars = 0
        self._screen = Screen()
        self._selector = selectors.DefaultSelector()
        self._stubs = Switchboard(workspace.socket, director, self._now, self._selector)
        self._holds = Holds(self.history, self._now, self._look, satisfied)
        self._terminal = Terminal(self.history.argv, workspace.root, workspace.env, case.io)
        self._selector.register(self._terminal.fd, selectors.EVENT_READ, lambda: None)
        commands = [command for task in self.history.tasks for command in task.verify]
        self._commands = CommandWatch(commands, self._terminal.process.pid)
        self._command_runs, self._commands_due = False, 0.0

    def run(self) -> History:
        history = self.history
        while history.ending is None:
            self._serve(_POLL_S)
            if self._engine_exited():
                history.ending, history.exit_code = "exited", self._terminal.process.returncode
                self._aftermath()
            else:
                self._tend()
        self._drain()
        lines = self._screen.lines()
        isolation.kill_descendants(str(self._scratch))
        for line in self._stubs.lines:
            if line.play:
                line.play.end(self._now())
        history.last_look = evidence.look(self.workspace, self._now(), lines, [])
        if not any(call.task_id for call in history.calls):
            raise CannotJudge(self._why_no_call(), "\n".join(line.text for line in lines[-60:]))
        return history

    def _now(self) -> Moment:
        self._seq += 1
        return Moment(self._seq, round((time.monotonic() - self._began) * 1000))

    def _drain(self) -> None:
        if self._terminal.closed:
            return
        if text := self._terminal.read():
            self._printed_chars += len(text)
            self.history.printed.append(Printed(at := self._now(), text))
            self._screen.feed(text, at)
        if self._terminal.closed:
            self._selector.unregister(self._terminal.fd)

    def _serve(self, wait_s: float) -> None:
        ready = self._selector.select(wait_s)
        self._drain()  # First, so that what was printed before a stub's next move is ordered before it.
        for key, _ in ready:
            key.data()

    def _look(self, calls: list[Call]) -> Look:
        self._drain()
        return evidence.look(self.workspace, self._now(), self._screen.lines(), calls)

    def _engine_exited(self) -> bool:
        try:  # A closed terminal nearly always means an exit within the millisecond.
            self._terminal.process.wait(_POLL_S if self._terminal.closed and not self._stubs.lines else 0)
        except subprocess.TimeoutExpired:
            return False
        return True

    def _aftermath(self) -> None:
        deadline = time.monotonic() + _AFTERMATH_S
        while (self._stubs.lines or not self._terminal.closed) and time.monotonic() < deadline:
            self._serve(_POLL_S)
        calls = [line.play.call for line in self._stubs.lines if line.play]
        self.history.abandoned = [call.number for call in calls if call.task_id and not call.ended and not call.hung]

    def _tend(self) -> None:
        now, lines = time.monotonic(), self._stubs.lines
        for line in lines:
            if line.pause and line.pause.kind == "sleep" and now >= line.since + line.pause.seconds:
                line.resume()
        if now >= self._commands_due:
            self._command_runs, self._commands_due = self._commands.running(), now + _COMMAND_POLL_S
        works = self._command_runs or any(not line.held for line in lines)
        moves = [line.since + self._excused_s(line) for line in lines]
        if self._command_runs or (lines and not works):  # With only holds left, it is we who keep the engine waiting.
            moves.append(now)
        self._progress = max([self._progress, *(min(now, moved) for moved in moves)])
        if overrun := self._overrun(now):
            self.history.ending, self.history.ending_detail = overrun
        else:
            self._holds.tend(lines, works)
            self._progress += time.monotonic() - now  # Time spent looking is not the engine's.

    def _excused_s(self, line: StubLine) -> float:
        if line.pause is None:
            return 0.0
        return (self.history.time_limit_s or 0.0) if line.pause.kind == "hang" else line.pause.seconds

    def _overrun(self, now: float) -> tuple[Ending, str] | None:
        history, gap_s = self.history, self.history.profile.max_gap_s
        if now - self._progress > gap_s and not self._selector_has_news():
            stuck = [_stuck(line) for line in self._stubs.lines if not line.held]
            return "hung", f"for {gap_s:g} s, {'; '.join(stuck) or 'no agent ran and the engine did not exit'}"
        if len(history.calls) > CALLS_PER_TASK_MAX * len(history.tasks):
            return "runaway", f"it made over {CALLS_PER_TASK_MAX} calls for each task"
        if self._printed_chars > PRINTED_CHARS_MAX:
            return "runaway", f"it printed over {PRINTED_CHARS_MAX >> 20} MiB"
        if now - self._began > CASE_SECONDS_MAX:
            return "runaway", f"it ran for over {CASE_SECONDS_MAX} s"
        return None

    def _selector_has_news(self) -> bool:
        return any(key.fd != self._terminal.fd for key, _ in self._selector.select(0))

    def _why_no_call(self) -> str:
        history = self.history
        ending = f"exited with code {history.exit_code}" if history.ending == "exited" else "was stopped by us"
        if not history.calls:
            return f"the engine never called a stub, and {ending}. It must run `claude` or `codex` from PATH."
        call = history.calls[-1]
        advice = (
            " Put each task's `prompt` into the profile's plan." if call.problem == "its prompt names no task" else ""
        )
        return (
            f"the engine never called a stub for a task, and {ending}. It ran {call.agent}, but {call.problem}.{advice}"
        )


def _stuck(line: StubLine) -> str:
    who = f"the agent of task {line.play.call.task_id}" if line.play and line.play.call.task_id else "an agent"
    match line.awaited:
        case ops.Send(fd=fd):
            return f"{who} could not write to its {'stdout' if fd == ops.STDOUT else 'stderr'}, which nobody read"
        case ops.ReadStdin():
            return f"{who} waited for its stdin to be closed"
    return f"{who} hung and was not stopped"
