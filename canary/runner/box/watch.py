"""The box as the case's supervisor sees it from outside. It ends a case in whose way we, or the machine, have come."""

import contextlib
import errno
import os
import select
import socket
import time
from pathlib import Path

import msgspec
import psutil
from seccompy.notify import FdFlag, Listener, Notification, RespFlag

from canary.model.case import Case
from canary.model.project import ProjectCopy
from canary.runner.box import refusals, system_calls
from canary.runner.box.bytecode import Bytecode
from canary.runner.box.machine_limits import MachineLimits, full_disk
from canary.runner.box.seen import Seen
from canary.runner.box.temp_names import TempNames, claim_of
from canary.runner.box.zones import Denial, Rules, Zone, Zones
from canary.runner.process_facts import UNREADABLE

_LOOK_EVERY_S = 0.1
_ZONES_BYTES_MAX = 1 << 20
# These write git's index only to be faster the next time.
_READING_GIT_COMMANDS = {"status", "diff", "describe"}


class Watch:
    def __init__(self, scratch: Path, case: Case, project: ProjectCopy | None, takes_turns: bool) -> None:
        """With `takes_turns`, no two cases of the profile are in the machine's own temporary folders at once."""
        self.seen = Seen()
        self._link, self.cases_end = socket.socketpair()
        self._scratch = scratch
        self._case = case
        self._project = project
        self._takes_turns = takes_turns
        self._limits = MachineLimits(scratch)
        self._temp_names = TempNames()
        self._bytecode = Bytecode()
        self._listener: Listener | None = None
        self._rules = Rules({}, self._temp_names)
        self._is_the_only_guard = False  # Of some temporary folder.
        self._awaited: str | None = None  # A claim that another case has.
        self._turn: socket.socket | None = None

    def wait(self, fds: list[int]) -> list[int]:
        """Until one of `fds` can be read, and gives those. It gives none if the case must end."""
        look_at = time.monotonic() + _LOOK_EVERY_S
        while not self.seen.ends_the_case:
            source = (self._listener or self._link).fileno()
            ready = select.select([*fds, source], [], [], _LOOK_EVERY_S)[0]
            if others := [fd for fd in ready if fd != source]:
                return others
            if ready and self._listener:
                self._answer_next_call(self._listener)
            elif ready:
                self._begin(fds)
            if time.monotonic() >= look_at:
                self.seen.hindrance = self.seen.hindrance or self._limits.reached_now()
                look_at = time.monotonic() + _LOOK_EVERY_S
        return []

    def finish(self, stops: list[int]) -> Seen:
        """Once every process of the case is gone. It waits for nothing once one of `stops` can be read."""
        self.seen.hindrance = self.seen.hindrance or self._limits.reached_by_the_end()
        self.seen.temp_names = sorted(self._temp_names.own)
        self._temp_names.remove_all()
        self._bytecode.write_our_own()
        if self._turn:
            self._turn.close()
        if full_disk(self._scratch):  # Before we make room, the other cases must see that it was full.
            select.select(stops, [], [], 2 * _LOOK_EVERY_S)
        if self._awaited and (claim := _wait_for_claim(self._awaited, stops)):
            claim.close()
        return self.seen

    def _begin(self, stops: list[int]) -> None:
        message, [fd], _, _ = socket.recv_fds(self._link, _ZONES_BYTES_MAX, 1)
        while not message.endswith(b"\n"):
            message += self._link.recv(_ZONES_BYTES_MAX)
        zones = msgspec.json.decode(message, type=Zones)
        self._rules, self._is_the_only_guard = Rules(zones, self._temp_names), Zone.TEMP in zones.values()
        self._listener = Listener(fd)
        with contextlib.suppress(OSError):  # From Linux 6.6 on, the call and its answer can stay on one core.
            self._listener.set_flags(FdFlag.SYNC_WAKE_UP)
        if self._takes_turns and self._is_the_only_guard:
            self._turn = _wait_for_claim(f"the turn of {self._case.profile.path} {self._case.profile.file.name}", stops)
            if self._turn is None:
                return
        self._link.sendall(b"!")

    def _answer_next_call(self, listener: Listener) -> None:
        if not _has_call(listener):
            return
        try:
            call = listener.recv()
            # Now, since this very call may remove the file that has filled it.
            self.seen.hindrance = full_disk(self._scratch)
            error = self._error_for(call)
            if not self.seen.ends_the_case:  # Or else it waits until it is killed, and so does no more.
                listener.respond(call.id, error=error, flags=RespFlag.NONE if error else RespFlag.CONTINUE)
        except OSError as failure:
            if failure.errno not in (errno.ENOENT, errno.ESRCH):  # These say that the caller has gone.
                raise

    def _error_for(self, call: Notification) -> int:
        """0 lets it go on."""
        try:
            denial = self._rules.denial_of(system_calls.attempt_of(call))
        except PermissionError:
            if self._is_the_only_guard:
                self.seen.hindrance = refusals.of_hidden_process(_name_of(call.pid))
            return 0
        if denial is None:
            return 0
        if not self._is_the_only_guard and not os.path.samefile(f"/proc/{call.pid}/root", "/"):
            return 0  # It is in a sandbox of its own, where paths mean something else. Our mounts hold there too.
        if denial.because and not self._does_without(call.pid, denial.path):
            self._note(denial, call.pid)
        return denial.error

    def _does_without(self, pid: int, path: str) -> bool:
        """Python and git keep caches where they can, and act just the same where they cannot."""
        if self._bytecode.notes(path):
            return True
        if self._project and Path(path).is_relative_to(Path(self._project.path, "history")):
            return True  # Git renews the time of an object that it has already, or else writes its own.
        if os.path.basename(path) != "index.lock":
            return False
        with contextlib.suppress(*UNREADABLE):
            return _name_of(pid) == "git" and not _READING_GIT_COMMANDS.isdisjoint(psutil.Process(pid).cmdline())
        return False

    def _note(self, denial: Denial, pid: int) -> None:
        if denial.because == "taken":
            self.seen.met_another_case, self._awaited = True, denial.path
        elif denial.because == "shared" and self._project and (more := self._project.to_own_for(Path(denial.path))):
            self.seen.needs_own = more
        else:
            self.seen.hindrance = refusals.of_write(_name_of(pid), Path(denial.path), self._case, self._project)


def _has_call(listener: Listener) -> bool:
    """It can also be read once every process has gone, and to receive would then wait for ever."""
    events = select.poll()
    events.register(listener.fileno(), select.POLLIN)
    return any(event & select.POLLIN for _, event in events.poll(0))


def _wait_for_claim(name: str, stops: list[int]) -> socket.socket | None:
    """None if one of `stops` can be read first. No event says that a claim is free."""
    while (claim := claim_of(name)) is None:
        if select.select(stops, [], [], _LOOK_EVERY_S)[0]:
            return None
    return claim


def _name_of(pid: int) -> str:
    with contextlib.suppress(*UNREADABLE):
        return psutil.Process(pid).name()
    return "a process"
