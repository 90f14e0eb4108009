"""Submodules in a task's worktree. They are copied from the user's checkout, so nothing is fetched."""

import contextlib
from pathlib import Path

from canary.engine.host.git import GitError, answer_of, git, names_from

GITLINK_MODE = "160000"


def pinned_in(folder: Path) -> dict[str, str]:
    """By path, the commit that each submodule should be at."""
    if not (folder / ".gitmodules").is_file():
        return {}
    pinned = {}
    for entry in names_from(folder, "ls-files", "--stage"):
        facts, _, path = entry.partition("\t")
        mode, commit, _ = facts.split()
        if mode == GITLINK_MODE:
            pinned[path] = commit
    return pinned


def is_checked_out(folder: Path) -> bool:
    return (folder / ".git").exists()


def empty_in(worktree: Path) -> list[str]:
    return [path for path in pinned_in(worktree) if not is_checked_out(worktree / path)]


def provide(worktree: Path, checkout: Path) -> None:
    """Put each submodule at its commit, with nothing else in it. One that the user lacks stays empty here too."""
    for path, commit in pinned_in(worktree).items():
        own, users = worktree / path, checkout / path
        if not _has(own, commit) and _has(users, commit):
            _copy(users, own, commit)
        if _has(own, commit):
            git(own, "checkout", "--quiet", "--force", "--detach", commit)
            git(own, "clean", "--quiet", "--force", "--force", "-d")
            provide(own, users)


def _has(folder: Path, commit: str) -> bool:
    return is_checked_out(folder) and answer_of(folder, "cat-file", "-e", commit) is not None


def _copy(source: Path, target: Path, commit: str) -> None:
    if not is_checked_out(target):
        git(source, "clone", "--quiet", "--no-checkout", "--origin=origin", ".", str(target))
        if upstream := answer_of(source, "remote", "get-url", "origin"):
            git(target, "remote", "set-url", "origin", upstream)
    if not _has(target, commit):
        git(target, "fetch", "--quiet", "--no-tags", "--update-shallow", str(source), commit)


def is_known_elsewhere(worktree: Path, checkout: Path, path: str, commit: str) -> bool:
    """Whether a submodule's commit will outlive the worktree: the user has it, or a remote does."""
    if _has(checkout / path, commit):
        return True
    own = worktree / path
    return _has(own, commit) and not git(own, "rev-list", "--max-count=1", commit, "--not", "--remotes")


def follow(checkout: Path, before: dict[str, str], worktree: Path) -> None:
    """After a landing, add and move the user's submodules as it did. One that the user has changed is left as it is."""
    for path, commit in pinned_in(checkout).items():
        users = checkout / path
        with contextlib.suppress(GitError):  # The work has landed, and `git status` shows a submodule that is behind.
            if path not in before and is_checked_out(worktree / path):
                git(checkout, "submodule", "--quiet", "init", "--", path)
            elif before.get(path) == commit or not _is_untouched(users, before.get(path)):
                continue
            _copy(worktree / path, users, commit)
            git(users, "checkout", "--quiet", "--detach", commit)


def _is_untouched(folder: Path, commit: str | None) -> bool:
    return is_checked_out(folder) and git(folder, "rev-parse", "HEAD") == commit and not git(folder, "status", "-s")
