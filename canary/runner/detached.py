"""The parts of a harness that run on when its command has returned. While they make calls, the run is not over."""

import contextlib
import time

import psutil

from canary.model.history import History
from canary.runner import isolation
from canary.runner.stub_server import StubServer

_LOOK_EVERY_S = 0.05


class DetachedParts:
    def __init__(self, history: History, stubs: StubServer, mark: str) -> None:
        self.is_over = False  # They are still there, but have gone quiet.
        self._history = history
        self._stubs = stubs
        self._mark = mark
        self._calls_at_exit: int | None = None
        self._are_there, self._look_at = True, 0.0

    @property
    def are_awaited(self) -> bool:
        return self._calls_at_exit is not None

    def go_on(self, exit_code: int | None) -> bool:
        """Asked again and again, once the command has returned."""
        history = self._history
        if self._calls_at_exit is None:
            if exit_code != 0 or history.acts or not self._may_detach():
                return False
            self._calls_at_exit = len(history.task_calls)
        if time.monotonic() >= self._look_at:
            self._are_there, self._look_at = bool(self.processes()), time.monotonic() + _LOOK_EVERY_S
        # Without a twin, only a new call tells a harness that detaches from one that leaves something behind.
        is_known = self._are_there and (history.twin or history.profile.server)
        if is_known or len(history.task_calls) > self._calls_at_exit:
            history.detached = True
        return self._are_there and not self.is_over

    def _may_detach(self) -> bool:
        twin = self._history.twin
        return twin is None or twin.detached

    def processes(self) -> list[psutil.Process]:
        """All that live, but for the stubs, their children, and forks of our own."""
        stubs = {connection.pid for connection in self._stubs.connections}
        stubs |= {pid for call in self._history.calls for pid in call.children}
        ours, found = psutil.Process().cmdline(), []
        for process in isolation.descendants(self._mark):
            with contextlib.suppress(psutil.Error):
                is_stubs = stubs.intersection([process.pid, *(parent.pid for parent in process.parents())])
                if not is_stubs and process.status() != psutil.STATUS_ZOMBIE and process.cmdline() != ours:
                    found.append(process)
        return found

    def terminate(self) -> None:
        """Only those at the top, since it is for them to stop the rest."""
        processes = self.processes()
        pids = {process.pid for process in processes}
        for process in processes:
            with contextlib.suppress(psutil.Error):
                if process.ppid() not in pids:
                    process.terminate()

    def ports(self) -> list[int]:
        """On which the harness listens."""
        ports = set()
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                ports |= {one.laddr.port for one in process.net_connections() if one.status == psutil.CONN_LISTEN}
        return sorted(ports)
