"""Worktrees share their branches and their stash, so an agent can get at the user's. These rules notice that."""

import os
import re
from pathlib import Path

from canary.engine.host.git import GitError, answer_of, git, git_folder_of, names_from

# By how an entry of the worktree's reflog begins.
_MAKES_A_COMMIT = re.compile("commit|cherry-pick|revert|am")
_BRINGS_COMMITS_ON_PURPOSE = re.compile(r"merge|pull|rebase|commit \(merge\)")


def refuse_mixed_history(folder: Path, base_commit: str, target: str) -> None:
    """Call it when HEAD has moved. `target` is the branch on which work lands."""
    entries = [line.partition(" ") for line in git(folder, "reflog", "--format=%H %gs", "HEAD", "--").splitlines()]
    made_here = {commit for commit, _, action in entries if _MAKES_A_COMMIT.match(action)}
    merged_in = {commit for commit, _, action in entries if _BRINGS_COMMITS_ON_PURPOSE.match(action)}
    first = [commit for commit, _, _ in entries[-1:]]

    # The agent may have checked out the user's branch, or moved it.
    if made_here & set((answer_of(folder, "rev-list", f"{base_commit}..{target}", "--") or "").split()):
        name = target.removeprefix("refs/heads/")
        problem = f"the agent itself put commits on {name}, which nothing has checked"
        raise GitError(f"{problem}: see `git log {base_commit[:12]}..{name}`", "users-work")

    # It may work on a branch that it made, or merge one. One that it only switched or reset to is not its work.
    known = [base_commit, target, *first, *merged_in]
    if set(git(folder, "rev-list", "--ignore-missing", "HEAD", "--not", *known, "--").split()) - made_here:
        problem = "the agent went over to another branch, whose commits are not this task's"
        raise GitError(f"{problem}: the work must build on {base_commit[:12]}", "half-done")


def note_stashes(folder: Path) -> None:
    if listed := git(folder, "stash", "list", "--format=%H %gs"):
        _noted_stashes(folder).write_bytes(os.fsencode(listed))


def refuse_popped_stash(folder: Path, base_commit: str) -> None:
    """On a clean tree `git stash` saves nothing, so the `git stash pop` that follows takes the user's."""
    if not _noted_stashes(folder).exists():
        return
    still_there = git(folder, "stash", "list", "--format=%H").split()
    for entry in os.fsdecode(_noted_stashes(folder).read_bytes()).split("\n"):
        stash, _, subject = entry.partition(" ")
        if stash not in still_there and _is_applied(folder, stash, base_commit):
            git(folder, "stash", "store", "--message", subject, stash)
            raise GitError(
                f"the agent popped your stash ({subject}) into its work; it is in your list again", "users-work"
            )


def _is_applied(folder: Path, stash: str, base_commit: str) -> bool:
    """The user may have dropped it themselves. Then it is unlikely that the agent changed each of its files."""
    stashed = set(names_from(folder, "diff", "--name-only", "--no-renames", f"{stash}^", stash, "--"))
    if answer_of(folder, "rev-parse", "--verify", f"{stash}^3"):  # It has untracked files.
        stashed |= set(names_from(folder, "ls-tree", "-r", "--name-only", f"{stash}^3"))
    return stashed <= set(names_from(folder, "diff", "--cached", "--name-only", "--no-renames", base_commit, "--"))


def _noted_stashes(folder: Path) -> Path:
    return git_folder_of(folder) / "runplan-stashes"
