"""Submodules in a clone. They are copied from checkouts on this machine, so nothing is fetched."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from canary.runplan.host.git.command import GITLINK_MODE, NO_FILE_MODE, Change, Git, GitError


def pinned_in(git: Git) -> dict[str, str]:
    """By path, the commit that each submodule should be at. One behind a link is left out: it may be the user's."""
    if not (git.cwd / ".gitmodules").is_file():
        return {}
    pinned = {}
    for entry in git.names("ls-files", "--stage"):
        facts, _, path = entry.partition("\t")
        mode, commit, _ = facts.split()
        if mode == GITLINK_MODE and (git.cwd / path).resolve() == git.cwd.resolve() / path:
            pinned[path] = commit
    return pinned


def is_checked_out(folder: Path) -> bool:
    return (folder / ".git").exists()


def empty_in(git: Git) -> list[str]:
    return [path for path in pinned_in(git) if not is_checked_out(git.cwd / path)]


def provide(git: Git, sources: Sequence[Path]) -> None:
    """Put each submodule at its commit, with nothing else in it. One that no source has stays empty."""
    for path, commit in pinned_in(git).items():
        own, theirs = git.at(git.cwd / path), [source / path for source in sources]
        if not _has(own, commit):
            source = next((folder for folder in theirs if _has(git.at(folder), commit)), None)
            if source is None:
                continue
            _copy(git.at(source), own, commit)
        own("checkout", "--quiet", "--force", "--detach", commit)
        own("clean", "--quiet", "--force", "--force", "-d")
        provide(own, theirs)


def _has(git: Git, commit: str) -> bool:
    return is_checked_out(git.cwd) and git.answer("cat-file", "-e", commit) is not None


def _copy(source: Git, target: Git, commit: str) -> None:
    if not is_checked_out(target.cwd):
        source("clone", "--quiet", "--no-checkout", "--origin=origin", ".", str(target.cwd))
        if upstream := source.answer("remote", "get-url", "origin"):
            target("remote", "set-url", "origin", upstream)
        else:  # Or the agent could push to the user's copy.
            target("config", "remote.origin.url", "")
    if not _has(target, commit):
        target("fetch", "--quiet", "--no-tags", "--update-shallow", str(source.cwd), commit)


def is_known_elsewhere(users: Git, clone: Path, path: str, commit: str) -> bool:
    """Whether a submodule's commit will outlive the clone: the user has it, or a remote does."""
    if _has(users.at(users.cwd / path), commit):
        return True
    own = users.at(clone / path)
    return _has(own, commit) and not own("rev-list", "--max-count=1", commit, "--not", "--remotes")


def follow(checkout: Git, changes: list[Change], clone: Path) -> None:
    """After a landing, add and move the user's submodules as it did. One that the user has changed is left as it is."""
    for change in (one for one in changes if one.new_mode == GITLINK_MODE):
        users = checkout.at(checkout.cwd / change.path)
        with contextlib.suppress(GitError):  # The work has landed, and `git status` shows a submodule that is behind.
            is_new = change.old_mode == NO_FILE_MODE and not is_checked_out(users.cwd)
            if is_new and is_checked_out(clone / change.path):
                checkout("submodule", "--quiet", "init", "--", change.path)
            elif not _is_untouched(users, change.old_id):
                continue
            _copy(checkout.at(clone / change.path), users, change.new_id)
            users("checkout", "--quiet", "--no-overwrite-ignore", "--detach", change.new_id)


def _is_untouched(git: Git, commit: str) -> bool:
    return is_checked_out(git.cwd) and git("rev-parse", "HEAD") == commit and not git("status", "-s")
