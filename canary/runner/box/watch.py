"""The box as the case's supervisor sees it from outside. It ends a case in whose way we, or the machine, have come."""

import select
import socket
import threading
from pathlib import Path

import msgspec

from canary.history.project import ProjectCopy
from canary.runner.box.listener import Listener
from canary.runner.box.machine_limits import MachineLimits, full_disk
from canary.runner.box.temp_names import claim_of
from canary.runner.box.watch_report import WatchReport
from canary.runner.box.write_watch import Brief, WriteWatch
from canary.spec import Case

_LOOK_EVERY_S = 0.1
_BRIEF_BYTES_MAX = 1 << 16


class Watch:
    def __init__(self, scratch: Path, case: Case, project: ProjectCopy | None, takes_turns: bool) -> None:
        """With `takes_turns`, no two cases of the profile are in the machine's own temporary folders at once."""
        self._link, self.cases_end = socket.socketpair()
        self._report = WatchReport()
        self._scratch = scratch
        self._case = case
        self._project = project
        self._takes_turns = takes_turns
        self._limits = MachineLimits(scratch)
        self._writes: WriteWatch | None = None
        self._listener: Listener | None = None
        self._turn: socket.socket | None = None
        self._crash: Exception | None = None

    def wait(self, fds: list[int]) -> list[int]:
        """Until one of `fds` can be read, and gives those. It gives none if the case must end."""
        while not (self._report.ends_the_case or self._crash):
            ready = select.select([*fds, self._link.fileno()], [], [], _LOOK_EVERY_S)[0]
            if others := [fd for fd in ready if fd in fds]:
                return others
            if ready and self._writes is None:
                self._watch_writes(fds)
            elif ready:
                self._link.recv(1)
            elif limit := self._limits.reached_now():
                self._report.hindrance = limit
        return []

    def finish(self, stops: list[int]) -> WatchReport:
        """Once every process of the case is gone. It waits for nothing once one of `stops` can be read."""
        self._report.hindrance = self._report.hindrance or self._limits.reached_by_the_end()
        if full_disk(self._scratch):  # Before we make room, the other cases must see that it was full.
            select.select(stops, [], [], 2 * _LOOK_EVERY_S)
        self._report.has_lost_a_call = bool(self._listener and self._listener.has_lost_a_call)
        if self._writes:
            self._writes.tidy_up()
        if self._turn:
            self._turn.close()
        if self._crash:
            raise self._crash
        if self._writes and self._writes.awaited and (claim := _wait_for_claim(self._writes.awaited, stops)):
            claim.close()
        return self._report

    def _watch_writes(self, stops: list[int]) -> None:
        message, [fd], _, _ = socket.recv_fds(self._link, _BRIEF_BYTES_MAX, 1)
        while not message.endswith(b"\n"):
            message += self._link.recv(_BRIEF_BYTES_MAX)
        brief = msgspec.json.decode(message, type=Brief)
        self._writes = WriteWatch(brief, self._scratch, self._case, self._project, self._report)
        if self._takes_turns and self._writes.is_the_only_guard:
            profile = self._case.profile
            self._turn = _wait_for_claim(f"the turn of {profile.path} {profile.file.name}", stops)
            if self._turn is None:
                return
        self._listener = Listener(fd)
        # A thread can wait in the very call that takes the next one, which is much faster than `select`.
        threading.Thread(target=self._serve, args=(self._writes, self._listener), daemon=True).start()
        self._link.sendall(b"!")

    def _serve(self, writes: WriteWatch, listener: Listener) -> None:
        try:
            writes.serve(listener)
        except Exception as error:
            self._crash = error
        self.cases_end.sendall(b"!")  # It wakes `wait`.


def _wait_for_claim(name: str, stops: list[int]) -> socket.socket | None:
    """None if one of `stops` can be read first. No event says that a claim is free."""
    while (claim := claim_of(name)) is None:
        if select.select(stops, [], [], _LOOK_EVERY_S)[0]:
            return None
    return claim
