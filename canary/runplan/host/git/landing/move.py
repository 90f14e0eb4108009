"""A move of the user's branch: its record, its locks, and the copy of the index on which it is made."""

import contextlib
import fcntl
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec

from canary.runplan.host.git.command import Git, git_folder_of
from canary.runplan.host.git.repository import Repository
from canary.runplan.host.journal import try_lock

RECORD = "runplan-landing.json"
MARK = "RUNPLAN_LANDING"  # In the environment of its git commands, which may outlive runplan.
OUR_LOCK = b"runplan is landing a task. If it has died, `runplan resume` removes this file.\n"


class Locked(Exception):
    def __init__(self, lock: Path) -> None:
        super().__init__(f"{lock} is in the way")
        self.lock = lock


class LandingLock:
    """The lock by which runs take turns to land. The system frees it when its run dies, so it is never stale."""

    def __init__(self, shared_git_folder: Path) -> None:
        self._path = shared_git_folder / "runplan-landing"
        self._file: BinaryIO | None = None

    def try_to_take(self) -> bool:
        self._file = self._file or self._path.open("ab")
        return try_lock(self._file.fileno(), fcntl.LOCK_EX)

    def release(self) -> None:
        if self._file:
            fcntl.flock(self._file, fcntl.LOCK_UN)  # A child that is just being started shares the file.
            self._file.close()
            self._file = None


class Move(msgspec.Struct, frozen=True):
    branch: str
    old: str  # Empty if the branch is new.
    new: str
    checkout: str  # Empty if the branch is checked out nowhere.
    clone: str  # It has the submodules of `new`.
    version: Literal[1] = 1


def git_for(repository: Repository, move: Move) -> Git:
    return repository.git.at(Path(move.checkout or repository.root)).with_env(**{MARK: move.new})


def locks_for(repository: Repository, move: Move) -> list[Path]:
    locks = [repository.shared_folder / f"{move.branch}.lock"]
    if move.checkout:
        locks += [git_folder_of(Path(move.checkout)) / name for name in ("HEAD.lock", "index.lock")]
    return locks


@contextlib.contextmanager
def index_lock(git: Git) -> Iterator[None]:
    """We take it ourselves, so that one that is left behind can be told from that of a git of the user's."""
    lock = git_folder_of(git.cwd) / "index.lock"
    try:
        with lock.open("xb", buffering=0) as file, contextlib.suppress(OSError):
            file.write(OUR_LOCK)  # The disk may be full.
    except FileExistsError:
        raise Locked(lock) from None
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


@contextlib.contextmanager
def new_index(git: Git) -> Iterator[Git]:
    """Git on a copy of the index, which replaces it if all goes well."""
    index = git_folder_of(git.cwd) / "index"
    draft = index.with_name("runplan-index")
    try:
        draft.with_suffix(".lock").unlink(missing_ok=True)
        shutil.copy2(index, draft)
        yield git.with_env(GIT_INDEX_FILE=draft)
        draft.replace(index)
    finally:
        draft.unlink(missing_ok=True)
