"""Fast-forwards the user's checkout: wholly, or not at all."""

import contextlib
import os
from pathlib import Path

from canary.engine.host import submodules
from canary.engine.host.git import GitError, git, names_from

# The user's options are for their own merges. Here they could squash the work, drop a side, or replay a resolution.
PLAIN_MERGE = ("branch.HEAD.mergeOptions=", "pull.twohead=recursive", "rerere.enabled=false")
PLAIN_FLAGS = ("--no-autostash", "--no-verify-signatures")


def fast_forward(checkout: Path, branch: str, tip: str, commit: str, worktree: Path) -> None:
    touched = _differing(checkout, tip, commit)
    # Git refuses most of these itself, but it would bring back a file that the user has deleted.
    if in_the_way := sorted(touched & _differing(checkout, tip)):
        raise GitError(f"your uncommitted changes would be overwritten: {', '.join(in_the_way)}", "checkout")
    absent = {name for name in touched if not os.path.lexists(checkout / name)}
    pinned = submodules.pinned_in(checkout)
    merge = ("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", *PLAIN_FLAGS, commit)
    try:
        git(checkout, *merge, config=(f"branch.{branch}.mergeOptions=", *PLAIN_MERGE))
    except GitError as error:
        # On a lock or a refusal git has written nothing. If a filter or the disk fails, it stops halfway.
        if "index.lock" not in str(error) and "Aborting" not in str(error):
            with contextlib.suppress(GitError, OSError):
                _undo(checkout, tip, touched, absent)
        raise
    submodules.follow(checkout, pinned, worktree)


def _differing(checkout: Path, *commits: str) -> set[str]:
    """With one commit, between that and the checkout's files."""
    return set(names_from(checkout, "diff", "--name-only", "--no-renames", "--ignore-submodules=all", *commits, "--"))


def _undo(checkout: Path, tip: str, touched: set[str], absent: set[str]) -> None:
    """A moment ago these files were as the tip has them, so whatever differs now is ours."""
    if git(checkout, "rev-parse", "HEAD") != tip:
        return
    if changed := touched & _differing(checkout, tip):
        git(checkout, "restore", f"--source={tip}", "--staged", "--worktree", *(f":(literal){one}" for one in changed))
    for name in absent:
        (checkout / name).unlink(missing_ok=True)
