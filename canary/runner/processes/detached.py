"""The parts of a harness that run on when its command has returned. While they make calls, the run is not over."""

import contextlib
import os
import time

import psutil

from canary.history import Call, History
from canary.runner.processes import isolation, survivors
from canary.runner.processes.process_facts import UNREADABLE, command_line
from canary.runner.stubs.server import StubServer

_LOOK_EVERY_S = 0.05


class DetachedParts:
    def __init__(self, history: History, stubs: StubServer) -> None:
        self.are_awaited = False  # The command has returned, and we wait to see whether they go on.
        self._history = history
        self._stubs = stubs
        self._calls_at_exit = 0
        self._agents_at_exit: list[str] = []
        self._look_at = 0.0
        self._pids: set[int] = set()  # Of the parts when the command returned.

    def begin_waiting(self) -> None:
        """The command has just exited 0. Where nothing is left of the harness or of its work, that is the end."""
        history, twin = self._history, self._history.twin
        is_known = bool(history.profile.server or (twin and twin.seen.detached))
        has_work_left = not history.every_task_has_succeeded
        if (is_known or has_work_left or twin is None) and self._may_go_on():
            self._pids = {part.pid for part in self.processes()}
            history.seen.let_go = any(map(_leads_a_session, self._pids))
            self.are_awaited, history.seen.detached = True, is_known
            self._calls_at_exit, self._agents_at_exit = len(history.task_calls), survivors.agents(history, self._stubs)

    def look(self, has_closed_output: bool) -> None:
        """A new call tells a harness that detaches from one that has only left something behind."""
        seen = self._history.seen
        if len(self._history.task_calls) > self._calls_at_exit:
            seen.detached = True
        if has_closed_output and self._stubs.connections:
            seen.let_go = True
        if time.monotonic() >= self._look_at:
            # A shell turns into its last command, so a part may have become a stub.
            became_stub = self._history.seen.detached and any(one.pid in self._pids for one in self._stubs.connections)
            self.are_awaited = became_stub or self._may_go_on()
            self._look_at = time.monotonic() + _LOOK_EVERY_S

    def _may_go_on(self) -> bool:
        """An orphan that we cannot trace may be a part of the harness too."""
        return bool(self.processes() or isolation.untraced_orphans())

    @property
    def orphans(self) -> list[str]:
        """The agents that were running when the command returned, if that was the harness's end after all."""
        return [] if self._history.seen.detached else self._agents_at_exit

    def processes(self) -> list[psutil.Process]:
        return parts_of_harness(self._stubs, self._history.calls)

    def terminate(self) -> None:
        """Only those at the top, since it is for them to stop the rest."""
        processes = self.processes()
        pids = {process.pid for process in processes}
        for process in processes:
            with contextlib.suppress(*UNREADABLE):
                if process.ppid() not in pids:
                    process.terminate()

    def ports(self) -> list[int]:
        """On which the harness listens."""
        ports = set()
        for process in self.processes():
            with contextlib.suppress(*UNREADABLE):
                ports |= {one.laddr.port for one in process.net_connections() if one.status == psutil.CONN_LISTEN}
        return sorted(ports)


def _leads_a_session(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return os.getsid(pid) == pid
    return False


def parts_of_harness(stubs: StubServer, calls: list[Call]) -> list[psutil.Process]:
    """Our living descendants, but for the stubs, their children, and forks of our own."""
    pids = {connection.pid for connection in stubs.connections} | {
        pid for call in calls for pid in call.effects.children
    }
    pids |= set(survivors.of_run_steps(calls))
    ours, found = command_line(psutil.Process()), []
    for process in isolation.descendants():
        with contextlib.suppress(*UNREADABLE):
            is_a_stubs = pids.intersection([process.pid, *(parent.pid for parent in process.parents())])
            if not is_a_stubs and process.status() != psutil.STATUS_ZOMBIE and command_line(process) != ours:
                found.append(process)
    return found
