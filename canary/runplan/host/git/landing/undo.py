"""Undoes all of a recorded move that the branch does not have, and nothing of the user's. Hold the landing lock."""

import contextlib
import os
from pathlib import Path

import msgspec

from canary.runplan.host import leftovers
from canary.runplan.host.git import submodules
from canary.runplan.host.git.command import GITLINK_MODE, LINK_MODE, NO_FILE_MODE, Change, Git, GitError
from canary.runplan.host.git.landing.move import MARK, OUR_LOCK, RECORD, Move, git_for, index_lock, locks_for, new_index
from canary.runplan.host.git.repository import Repository

_RECORD_BEING_UNDONE = "runplan-undoing.json"  # To rename a file takes no room on the disk.
_BLOCK_BYTES = 512


class Undone(msgspec.Struct, frozen=True):
    but_for: list[str]  # The files that the user has changed since.


def undo_unfinished(repository: Repository) -> Undone | None:
    """None if there was no move, or it had got as far as the branch."""
    record, being_undone = repository.shared_folder / RECORD, repository.shared_folder / _RECORD_BEING_UNDONE
    is_second_try = being_undone.exists()
    if not is_second_try and not record.exists():
        return None
    move = _read(being_undone if is_second_try else record)
    # Long afterwards the checkout may be gone, or the commit.
    if not Path(move.checkout, ".git").exists() or repository.git.answer("cat-file", "-e", move.new) is None:
        move = msgspec.structs.replace(move, checkout="")
    leftovers.kill_those_with(MARK, move.new)
    _remove_our_locks(repository, move)
    git = git_for(repository, move)
    has_landed = git.contains(move.branch, move.new)
    users = []
    if move.checkout and has_landed:
        submodules.follow(git, git.changes(move.old, move.new), Path(move.clone))
    elif move.checkout:
        with index_lock(git):
            differing = _differing(git, move)
            ours = [change for change in differing if _holds_only_our_bytes(git, change, is_second_try)]
            users = sorted(change.path for change in {*differing} - {*ours})
            if not is_second_try:
                record.replace(being_undone)
            _undo(git, ours)
    record.unlink(missing_ok=True)
    being_undone.unlink(missing_ok=True)
    return None if has_landed else Undone(users)


def _read(record: Path) -> Move:
    try:
        return msgspec.json.decode(record.read_bytes(), type=Move)
    except msgspec.DecodeError as error:
        raise GitError(f"{record}: {error}. Upgrade harness-canary, or see `git status` and remove the file") from None


def _remove_our_locks(repository: Repository, move: Move) -> None:
    """Git writes a ref's new value into its lock. HEAD's stays empty, and is ours if the branch's or the index's is."""
    ours = (OUR_LOCK, f"{move.new}\n".encode(), f"{move.old}\n".encode())
    held = {lock: lock.read_bytes()[: len(OUR_LOCK) + 1] for lock in locks_for(repository, move) if lock.exists()}
    is_ours = any(text in ours for text in held.values())
    for lock, text in held.items():
        if text in ours or (is_ours and not text):
            lock.unlink(missing_ok=True)


def _differing(git: Git, move: Move) -> list[Change]:
    """The move's changes to files that are not as they were. What the user has committed since is theirs."""
    committed = {change.path for change in git.changes(move.old, "HEAD")}
    differing = {change.path for change in git.changes("HEAD")}
    changes = [change for change in git.changes(move.old, move.new) if change.path not in committed]
    return [change for change in changes if change.old_mode == NO_FILE_MODE or change.path in differing]


def _holds_only_our_bytes(git: Git, change: Change, is_second_try: bool) -> bool:
    """Git removes a file, and then writes it from its start. An undo that was cut short did so with the old one."""
    path = git.cwd / change.path
    if _is_behind_a_link(git.cwd, change.path):
        return True
    if path.is_symlink():
        return change.new_mode == LINK_MODE and os.readlink(path) == git("cat-file", "blob", change.new_id)
    if not path.is_file():
        return True
    versions = [(change.new_mode, change.new_id)]
    if is_second_try:
        versions.append((change.old_mode, change.old_id))
    blobs = [blob for mode, blob in versions if mode not in (NO_FILE_MODE, GITLINK_MODE)]
    written = path.read_bytes()
    wholes = (git.output("cat-file", "--filters", f"--path={change.path}", blob) for blob in blobs)
    # A person who deletes a file's last lines leaves its start too. A write is cut at a block's end, and not a line's.
    if written.endswith(b"\n") and len(written) % _BLOCK_BYTES:
        return written in wholes
    return any(whole.startswith(written) for whole in wholes)


def _undo(git: Git, changes: list[Change]) -> None:
    names = [change.path for change in changes if not _is_behind_a_link(git.cwd, change.path)]
    for path in (git.cwd / name for name in names):  # First of all, since this makes room on the disk.
        if path.is_symlink() or path.is_file():
            path.unlink()
    for name in names:
        _remove_empty_folders(git.cwd, name)
    staged = {change.path for change in git.changes("--cached", "HEAD")}
    if entries := [f"{one.old_mode} {one.old_id}\t{one.path}" for one in changes if one.path in staged]:
        with new_index(git) as with_new_index:
            with_new_index.for_each(entries, "update-index", "--add", "--replace", "--index-info")
    lacking = [one.path for one in changes if one.old_mode != NO_FILE_MODE and not os.path.lexists(git.cwd / one.path)]
    git.for_each(lacking, "checkout-index", "--stdin")


def _is_behind_a_link(root: Path, name: str) -> bool:
    """Then the checkout has no file of this name. What the name leads to is another file."""
    return any((root / folder).is_symlink() for folder in Path(name).parents[:-1])


def _remove_empty_folders(root: Path, name: str) -> None:
    for folder in (Path(name), *Path(name).parents[:-1]):
        with contextlib.suppress(OSError):
            (root / folder).rmdir()
