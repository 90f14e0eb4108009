"""An agent's work: the files in its clone, on top of the commits that it made itself."""

from typing import NamedTuple

from canary.runplan.host.git.clone import Clone
from canary.runplan.host.git.command import GitError
from canary.runplan.host.git.work import staging, unlandable


class Work(NamedTuple):
    """The user's repository has all the objects of `tree` and `parents`."""

    tree: str
    parents: list[str]
    commit: str | None  # One that has just this tree and history, if there is one already.


def read(clone: Clone, base_commit: str, last_commit: str) -> Work:
    """Raises if it cannot land. `last_commit` is what the agent was given."""
    _take_over(clone, last_commit)
    own_entries = staging.own_entries_of(clone)
    unlandable.refuse_half_done(clone, own_entries or [])
    head, heads_tree = clone.own_git("rev-parse", "HEAD", "HEAD^{tree}").split()
    if head != last_commit:
        unlandable.refuse_other_branch(clone, last_commit)
    nested_repositories = staging.stage(clone, last_commit, own_entries)
    unlandable.refuse_other_repositories(clone, nested_repositories)
    tree = clone.runplans_git("write-tree")
    unlandable.refuse_markers(clone, base_commit, tree)

    parents = [head, *_being_merged(clone)]
    if parents == [last_commit]:
        return Work(tree, parents, head if tree == heads_tree else None)
    if _has_committed_what_setup_made(clone, last_commit):
        return Work(tree, [clone.own_git("merge-base", last_commit, head)], None)
    clone.repository.take_commits(clone.git_folder / "objects", parents)
    return Work(tree, parents, head if tree == heads_tree and parents == [head] else None)


def _take_over(clone: Clone, last_commit: str) -> None:
    if not clone.path.is_dir():
        raise GitError(f"{clone.path} is gone, with the agent's work", "worktree-gone")
    clone.take_over(last_commit)
    if (clone.git_folder / "info/sparse-checkout").exists():  # The files that this left out were not deleted.
        clone.own_git("sparse-checkout", "disable")


def _being_merged(clone: Clone) -> list[str]:
    merge_head = clone.git_folder / "MERGE_HEAD"
    return merge_head.read_text().split() if merge_head.exists() else []


def _has_committed_what_setup_made(clone: Clone, last_commit: str) -> bool:
    """As with `git add -A`. That may be `.env`, so no commit that lands may hold it."""
    if not clone.made_by_setup.names():
        return False
    options = ("--format=", "--name-only", "--no-renames", "--diff-filter=A")
    added = clone.own_git.names("log", *options, f"{last_commit}..HEAD", "--")
    return clone.made_by_setup.without(added) != added
