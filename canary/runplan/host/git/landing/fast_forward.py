"""Moves the user's branch, and its checkout with it: wholly, or not at all, wherever runplan dies or the disk fills.

The move is recorded before it starts. Files go first, then the index, then the branch, all under git's own index lock.
Hold the landing lock.
"""

import os
from pathlib import Path

import msgspec

from canary.runplan.host.git import submodules
from canary.runplan.host.git.command import (
    GITLINK_MODE,
    NO_FILE_MODE,
    Change,
    Git,
    GitError,
    git_folder_of,
    obstacle_of,
)
from canary.runplan.host.git.landing.move import RECORD, Locked, Move, git_for, index_lock, locks_for, new_index
from canary.runplan.host.git.landing.undo import undo_unfinished
from canary.runplan.host.git.repository import Repository
from canary.runplan.host.runs import write_whole

_NAMED_MAX = 200
_USERS_COMMANDS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply")


def move_branch(repository: Repository, move: Move) -> None:
    if lock := next((lock for lock in locks_for(repository, move) if lock.exists()), None):
        raise Locked(lock)
    git = git_for(repository, move)
    changes = git.changes(move.old, move.new) if move.checkout else []
    if move.checkout:
        _refuse_if_the_user_is_in_the_way(git, changes)
    record = repository.shared_folder / RECORD
    write_whole(record, msgspec.json.encode(move), durable=True)
    try:
        if move.checkout:
            _move_with_checkout(git, move)
        else:
            _move_alone(git, move)
    except Locked:
        record.unlink()
        raise
    except (GitError, OSError) as error:
        try:
            undo_unfinished(repository)
        except (GitError, OSError, Locked) as second:
            left = "your checkout still has a part of the landing, which the next resume or run undoes"
            raise GitError(f"{error}; {left}, since that failed too: {second}", obstacle_of(error)) from None
        raise
    submodules.follow(git, changes, Path(move.clone))
    record.unlink()


def _refuse_if_the_user_is_in_the_way(git: Git, changes: list[Change]) -> None:
    """After this, whatever differs in the files that the move touches is ours."""
    if any((git_folder_of(git.cwd) / name).exists() for name in _USERS_COMMANDS):
        raise GitError("a merge, cherry-pick, revert or `git am` of yours is not concluded", "checkout")
    status = git.names("status", "--porcelain", "--no-renames", "--untracked-files=no", "--ignore-submodules=all")
    edited = sorted({entry[3:] for entry in status} & {change.path for change in changes})
    untracked = _untracked_in_the_way(git.cwd, changes)
    kinds = {"your uncommitted changes": edited, "files of yours that this repository does not track": untracked}
    if problems := [f"{kind} would be overwritten: {', '.join(names)}" for kind, names in kinds.items() if names]:
        is_ignored = untracked and git.answer("check-ignore", "--", *untracked) is not None
        raise GitError("; ".join(problems), "ignored-file" if is_ignored else "checkout")


def _untracked_in_the_way(root: Path, changes: list[Change]) -> list[str]:
    deleted = [root / change.path for change in changes if change.new_mode == NO_FILE_MODE]
    # By inode: where a disk folds letter case, a file that is renamed to `README` is there already, as `readme`.
    will_go = {path.lstat().st_ino for path in deleted if os.path.lexists(path)}
    no_file = (NO_FILE_MODE, GITLINK_MODE)
    added = [change.path for change in changes if change.old_mode in no_file and change.new_mode not in no_file]
    files = {path for name in added for path in _files_at(root, name) if path.lstat().st_ino not in will_go}
    return sorted(str(path.relative_to(root)) for path in files)[:_NAMED_MAX]


def _files_at(root: Path, name: str) -> list[Path]:
    """What a new file of this name would replace. Git would do so without a word if it ignores them."""
    for path in (root / part for part in (*reversed(Path(name).parents[:-1]), Path(name))):
        if path.is_symlink() or path.is_file():
            return [path]
    return [path for path in (root / name).rglob("*") if path.is_symlink() or not path.is_dir()]


def _move_with_checkout(git: Git, move: Move) -> None:
    with index_lock(git):
        if git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split() != [move.old, move.branch]:
            raise GitError("the checkout changed just as the landing began")
        with new_index(git) as with_new_index:
            with_new_index("update-index", "-q", "--ignore-submodules", "--refresh")
            with_new_index("read-tree", "-m", "-u", move.old, move.new)
        git("update-ref", "-m", "runplan: land", move.branch, move.new, move.old)


def _move_alone(git: Git, move: Move) -> None:
    if move.old:  # This moves nothing. Unlike update-ref, it refuses a branch that is being rebased or bisected.
        git("branch", "--force", "--no-track", move.branch.removeprefix("refs/heads/"), move.branch)
    git("update-ref", "-m", "runplan: land", move.branch, move.new, move.old)
