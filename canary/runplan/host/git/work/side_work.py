"""Commits that an agent left beside its HEAD: on another branch, on a detached HEAD or in its stash.

What it has itself thrown away, as by `git commit --amend` or `git stash drop`, is not among them.
"""

import contextlib
import itertools
from typing import NamedTuple

from canary.runplan.core.messages import SideWork
from canary.runplan.host.git.clone import Clone
from canary.runplan.host.git.command import ANY_IDENTITY, Git, GitError


class SideCommit(NamedTuple):
    commit: str
    tree: str
    place: str  # In words.
    stash: str | None  # Its name in the stash, if it is there.


def find(clone: Clone, base_commit: str) -> list[SideCommit]:
    """The newest first. What the agent was given is among them, if it has switched away from that."""
    git = clone.own_git
    worktrees = [clone.repository.git.at(folder) for folder in clone.added_worktrees]
    for worktree in worktrees:  # They share the clone's stash, and are of no use without the clone.
        worktree.with_config(*ANY_IDENTITY)("stash", "push", "--quiet", "--include-untracked")
    if not clone.has_own_history:
        return []
    stashes = dict(line.split() for line in git("stash", "list", "--format=%H %gd").splitlines())
    places = {commit: "on a detached HEAD" for each in (git, *worktrees) for commit in _left_heads(each)}
    places |= _on_refs(clone) | dict.fromkeys(stashes, "in its stash")
    revisions = [*places, *(f"^{commit}" for commit in (base_commit, *clone.given_commits))]
    options = ("--ignore-missing", "--format=%H %T %P", "--stdin", "--not", "HEAD", "--remotes", "--")
    listed = git("rev-list", *options, stdin="\n".join(revisions)).splitlines()
    commits = [line.split() for line in listed if not line.startswith("commit ")]
    # A stash is applied without the commit that it was made on.
    below_another = {parent for commit, _, *parents in commits if commit not in stashes for parent in parents}
    return [
        SideCommit(commit, tree, places[commit], stashes.get(commit))
        for commit, tree, *_ in commits
        if commit in places and commit not in below_another
    ]


def _left_heads(git: Git) -> list[str]:
    """Where HEAD is, and where it was each time that the agent switched away."""
    steps = itertools.pairwise(git.reflog())
    return [git("rev-parse", "HEAD"), *(before for (_, action), (before, _) in steps if action.startswith("checkout:"))]


def _on_refs(clone: Clone) -> dict[str, str]:
    places = {}
    listing = ("for-each-ref", "--format=%(objectname) %(*objectname) %(refname:lstrip=2)")
    for kind, prefix in (("tag", "refs/tags"), ("branch", "refs/heads")):
        for line in clone.own_git(*listing, prefix).splitlines():
            target, peeled, name = line.split(" ")
            places[peeled or target] = f"on its {kind} {name}"
    return places


def bring_back(clone: Clone, tips: list[SideCommit], last_commit: str) -> bool:
    """Put the newest that builds on `last_commit` into the clone's files. Returns whether there was one."""
    for tip in (one for one in tips if clone.own_git.contains(one.commit, last_commit)):
        with contextlib.suppress(GitError):  # Then it is named.
            if tip.stash:
                clone.own_git("checkout", "--quiet", "--detach", f"{tip.commit}^")
                clone.own_git("stash", "pop", "--quiet", tip.stash)
            else:
                clone.own_git("checkout", "--quiet", "--detach", tip.commit)
            return True
    return False


def keep(clone: Clone, tips: list[SideCommit]) -> list[SideWork]:
    """Put each on a branch in the user's repository."""
    if tips:
        clone.repository.take_commits(clone.git_folder / "objects", [tip.commit for tip in tips])
    return [on_a_branch(clone, tip.commit, tip.place, is_stash=bool(tip.stash)) for tip in tips]


def on_a_branch(clone: Clone, commit: str, place: str, is_stash: bool = False) -> SideWork:
    branch = f"{clone.branch}@left-{commit[:8]}"
    clone.repository.set_branch(branch, commit)
    return SideWork(commit, branch, place, is_stash)
