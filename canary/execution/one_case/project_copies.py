"""Lets the workers of one run share one copy of the user's project, and has it removed after the last of them."""

import contextlib
import fcntl
import hashlib
import os
import subprocess
import sys
import tempfile
import threading
import unicodedata
import uuid
from pathlib import Path

import msgspec

from canary.errors import InputError
from canary.history.project import ProjectCopy
from canary.runner.workspace.project_copy import make_copy
from canary.runner.workspace.scratch import remove_scratch
from canary.spec import Profile

# Each user of a copy holds a shared lock on its folder. This waits until none does, also if they are killed.
_REMOVE_WHEN_UNUSED = (
    "import fcntl, os, shutil, sys; fcntl.flock(os.open(sys.argv[1], 0), fcntl.LOCK_EX); shutil.rmtree(sys.argv[1])"
)


class ProjectCopies:
    """Threads may share one. The workers of an xdist run each have their own, and still use the same copies."""

    def __init__(self) -> None:
        self._thread_lock = threading.Lock()
        self._run_id = os.environ.get("PYTEST_XDIST_TESTRUNUID") or uuid.uuid4().hex
        self._copies: dict[Path, ProjectCopy] = {}
        self._refusals: dict[Path, str] = {}
        self._locks: dict[Path, int] = {}

    def of(self, profile: Profile) -> ProjectCopy | None:
        if profile.file.project is None:
            return None
        project = (Path(profile.path).parent / profile.file.project).resolve()
        if not project.is_dir():
            raise InputError(f"{profile.path}: project: {project} is no folder. Give its path from the profile's.")
        project = as_on_disk(project)
        with self._thread_lock:
            if project in self._refusals:
                raise InputError(self._refusals[project])
            try:
                if project not in self._copies:
                    self._copies[project] = self._make_or_join(project, as_on_disk(Path(profile.path).resolve()))
            except InputError as error:
                self._refusals[project] = str(error)
                raise
            return self._copies[project]

    def _make_or_join(self, project: Path, profile: Path) -> ProjectCopy:
        digest = hashlib.sha256(os.fsencode(f"{self._run_id}:{project}")).hexdigest()
        folder = Path(tempfile.gettempdir(), f"canary-project-{digest[:16]}").resolve()
        if folder.is_relative_to(project):
            raise InputError(f"{project}: the project holds the folder for temporary files. Set TMPDIR to another.")
        if folder not in self._locks:
            self._locks[folder] = _shared_lock(folder)
        with (folder / "copy.json").open("a+b") as record:
            fcntl.flock(record, fcntl.LOCK_EX)  # The first worker makes the copy, and the others wait here.
            record.seek(0)
            if text := record.read():
                return msgspec.json.decode(text, type=ProjectCopy)
            quiet = subprocess.DEVNULL
            argv = [sys.executable, "-ISc", _REMOVE_WHEN_UNUSED, str(folder)]
            subprocess.Popen(argv, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
            copy = make_copy(project, profile, Path(tempfile.mkdtemp(dir=folder)))
            record.write(msgspec.json.encode(copy))
            return copy

    def close(self) -> None:
        for folder, lock in self._locks.items():
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_scratch(folder)
            os.close(lock)
        self._locks.clear()
        self._copies.clear()


def _shared_lock(folder: Path) -> int:
    """Tried again if the folder is removed meanwhile, as its last user leaves."""
    while True:
        folder.mkdir(0o700, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            lock = os.open(folder, os.O_RDONLY)
            fcntl.flock(lock, fcntl.LOCK_SH)
            if folder.exists() and os.path.samestat(os.fstat(lock), folder.stat()):
                return lock
            os.close(lock)


def as_on_disk(path: Path) -> Path:
    """For an absolute path that exists. Git and `getcwd` give this spelling, so only it can be compared with theirs."""
    spelled = Path(path.anchor)
    for name in path.parts[1:]:
        spelled /= _entry_for(name, spelled)
    return spelled


def _entry_for(name: str, folder: Path) -> str:
    with contextlib.suppress(OSError):  # A folder may let us pass, and not list it.
        entries = os.listdir(folder)
        if name not in entries:
            return next((entry for entry in entries if _folded(entry) == _folded(name)), name)
    return name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()
