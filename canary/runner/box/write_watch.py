"""Looks at each attempt of a case to change a file, lets it go on or makes it fail, and notes what was refused."""

import contextlib
import errno
import os
import socket
from pathlib import Path

import psutil
from msgspec import Struct

from canary.history.project import ProjectCopy
from canary.runner.box import bytecode, refusals, system_calls
from canary.runner.box.key_log import KeyLog
from canary.runner.box.listener import Listener, StoppedCall
from canary.runner.box.machine_limits import full_disk
from canary.runner.box.temp_names import TempNames
from canary.runner.box.watch_report import WatchReport
from canary.runner.box.zones import Denial, Rules, Zone, Zones
from canary.runner.processes.process_facts import UNREADABLE
from canary.spec import Case

# These write git's index only to be faster the next time.
_READING_GIT_COMMANDS = {"status", "diff", "describe"}


class Brief(Struct, frozen=True):
    """What the case's process tells the watch."""

    zones: Zones
    made_up_key: str | None
    own_port: int | None  # None: every port is its own.


class WriteWatch:
    def __init__(
        self, brief: Brief, scratch: Path, case: Case, project: ProjectCopy | None, report: WatchReport
    ) -> None:
        self.is_the_only_guard = Zone.TEMP in brief.zones.values()  # Of some temporary folder.
        self.awaited: str | None = None  # A name in it that another case has.
        self._scratch = scratch
        self._own_folder = f"{scratch}/"
        self._a_link_may_lead_out = bool(project and project.shared)
        self._case = case
        self._project = project
        self._report = report
        self._own_port = brief.own_port
        self._temp_names = TempNames()
        self._refused_bytecode: set[Path] = set()
        self._rules = Rules(brief.zones, self._temp_names)
        self._key_log = KeyLog(scratch, brief.made_up_key) if brief.made_up_key else None

    def serve(self, listener: Listener) -> None:
        """Until the case must end. Its last call then gets no answer, so its caller does no more."""
        while call := listener.next_call():
            if system_calls.removes_a_file(call):  # It may be the one that has filled the disk.
                self._report.hindrance = self._report.hindrance or full_disk(self._scratch)
            try:
                error = self._error_for(call, listener)
            except (FileNotFoundError, ProcessLookupError):  # The caller has been killed, or its link removed.
                error = errno.ENOENT
            if self._report.ends_the_case:
                return
            listener.answer(call, error)

    def tidy_up(self) -> None:
        """Once every process of the case is gone."""
        self._report.temp_names = sorted(self._temp_names.claimed)
        self._temp_names.remove_all()
        bytecode.write_our_own(self._refused_bytecode)

    def _error_for(self, call: StoppedCall, listener: Listener) -> int | None:
        """None lets it go on."""
        self._a_link_may_lead_out |= system_calls.makes_a_link(call)
        try:
            if not self._a_link_may_lead_out and system_calls.stays_in(self._own_folder, call, listener):
                return None
            attempt = system_calls.attempt_of(call, listener)
        except PermissionError:
            if self.is_the_only_guard:
                self._report.hindrance = refusals.of_hidden_process(_name_of(call.pid))
            return None
        if attempt.port and self._own_port not in (None, attempt.port):
            self._claim_port(attempt.port)
        if (denial := self._rules.denial_of(attempt)) is None:
            if self._key_log:
                self._key_log.note(attempt)
            return None
        if not self.is_the_only_guard and not os.path.samefile(f"/proc/{call.pid}/root", "/"):
            return None  # It is in a sandbox of its own, where paths mean something else. Our mounts hold there too.
        if denial.because and not self._does_without(call.pid, denial.path):
            self._note(denial, call.pid)
        return denial.error

    def _claim_port(self, port: int) -> None:
        """On the machine's own loopback, a fixed port is like a fixed name in /tmp."""
        if (name := f"port {port}") in self._temp_names.claimed:
            return
        if not self._temp_names.claim(name):
            self._report.met_another_case, self.awaited = True, name
        elif _is_in_use(port):
            self._report.doubt = self._report.doubt or refusals.of_port(port)

    def _does_without(self, pid: int, path: str) -> bool:
        """Python and git keep caches where they can, and act just the same where they cannot."""
        if bytecode.is_bytecode(path):
            self._refused_bytecode.add(Path(path))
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
            self._report.met_another_case, self.awaited = True, denial.path
        elif denial.because == "may-do-without":
            self._report.doubt = self._report.doubt or refusals.of_access(_name_of(pid), denial.path)
        elif denial.because == "shared" and self._project and (more := self._project.to_own_for(Path(denial.path))):
            self._report.needs_own = more
        else:
            self._report.hindrance = refusals.of_write(_name_of(pid), Path(denial.path), self._case, self._project)


def _is_in_use(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError as error:
            return error.errno == errno.EADDRINUSE
    return False


def _name_of(pid: int) -> str:
    with contextlib.suppress(*UNREADABLE):
        return psutil.Process(pid).name()
    return "a process"
