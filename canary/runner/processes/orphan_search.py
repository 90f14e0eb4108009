"""Finds all that this process has started, on a system where it cannot adopt orphans, such as macOS.

There an orphan becomes a child of process 1, and its environment may be hidden. So no one sign is enough to know it
by. What is found gets killed, so a process that shows none of the signs is only reported.
"""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

import psutil

from canary.runner.processes import process_facts
from canary.runner.workspace.scratch import is_in_a_scratch

MARK = "CANARY_CASE"

_INIT_PID = 1
# macOS starts its services and applications as children of process 1 too, at any time.
_SYSTEM_FOLDERS = ("/System/", "/usr/libexec/", "/usr/sbin/", "/Library/Apple/")
_APPLICATION = ".app/Contents/"
# A framework build of Python runs as an application, and Xcode's holds git and make.
_COMMANDS_IN_APPLICATIONS = ("/Python.app/Contents/", ".app/Contents/Developer/")


class _Entry(NamedTuple):
    process: psutil.Process
    parent: int
    group: int
    session: int


class OrphanSearch:
    def __init__(self, mark: str | None) -> None:
        """`mark` is the value of `MARK` in what we start. For a case, it is also the path of the case's folder."""
        self._mark = mark
        self._began = psutil.Process().create_time()
        self._known: set[psutil.Process] = set()
        self._sessions: set[int] = set()  # Those that one of ours began.

    def ours(self) -> list[psutil.Process]:
        """Each search remembers what it saw, so frequent ones miss less."""
        return [entry.process for entry in self._pick_ours(self._new_processes())]

    def untraced(self) -> list[str]:
        """The names of the orphans that may be ours, though nothing shows it."""
        entries = self._new_processes()
        ours = self._pick_ours(entries)
        orphans = [entry.process for entry in entries if entry.parent == _INIT_PID and entry not in ours]
        return sorted(_name(process) for process in orphans if not _is_someone_elses(process))

    def _new_processes(self) -> list[_Entry]:
        """The user's living processes that began after this one."""
        entries = []
        for pid in set(psutil.pids()) - {os.getpid()}:
            with contextlib.suppress(*process_facts.UNREADABLE):
                process = psutil.Process(pid)
                if process.create_time() < self._began or process.uids().real != os.getuid():
                    continue
                if process.status() != psutil.STATUS_ZOMBIE:
                    entries.append(_Entry(process, process.ppid(), os.getpgid(pid), os.getsid(pid)))
        return entries

    def _pick_ours(self, entries: list[_Entry]) -> list[_Entry]:
        # The number of a session that has ended may be given to a stranger.
        self._sessions &= {entry.session for entry in entries}
        found: dict[int, _Entry] = {}
        more = [entry for entry in entries if self._shows_a_sign(entry)]
        while more:
            found |= {entry.process.pid: entry for entry in more}
            self._sessions |= {entry.session for entry in more if entry.session == entry.process.pid}
            rest = (entry for entry in entries if entry.process.pid not in found)
            more = [entry for entry in rest if entry.parent in found or entry.session in self._sessions]
        self._known = {entry.process for entry in found.values()}
        return list(found.values())

    def _shows_a_sign(self, entry: _Entry) -> bool:
        # It is our child, or was ours when we last looked.
        if entry.parent == os.getpid() or entry.process in self._known:
            return True
        # It is in our own session, or in one that one of ours began.
        if entry.session == os.getpid() or entry.session in self._sessions:
            return True
        environment = process_facts.environment(entry.process)
        if MARK in environment:
            return environment[MARK] == self._mark
        # Whatever else still has a parent goes with that. So a person's shell may look into a case's folder.
        if entry.parent != _INIT_PID:
            return False
        if not environment and entry.group == os.getpgrp() and self._has_a_group_of_its_own():
            return True
        return bool(self._mark and Path(process_facts.working_folder(entry.process)).is_relative_to(self._mark))

    def _has_a_group_of_its_own(self) -> bool:
        """A case has one. `canary exec` may share the group of a script, whose other commands are not ours."""
        return os.getpgrp() == os.getpid() or is_in_a_scratch(Path(self._mark or ""))


def _is_someone_elses(orphan: psutil.Process) -> bool:
    # It belongs to another case.
    if MARK in process_facts.environment(orphan) or is_in_a_scratch(Path(process_facts.working_folder(orphan))):
        return True
    program = process_facts.program(orphan)
    is_application = _APPLICATION in program and not any(part in program for part in _COMMANDS_IN_APPLICATIONS)
    return is_application or program.startswith(_SYSTEM_FOLDERS)


def _name(process: psutil.Process) -> str:
    return f"{Path(process_facts.program(process)).name or 'a process'} (pid {process.pid})"
