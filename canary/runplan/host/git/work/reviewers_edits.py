"""What a reviewer changes never lands. It is kept on a branch and named, before its clone is used again."""

from collections.abc import Callable

from canary.runplan.core.messages import KeptAside, SideWork
from canary.runplan.host.git.clone import Clone
from canary.runplan.host.git.work import side_work, staging
from canary.runplan.host.runs import write_whole

_NOTE = "reviewed"  # The commit that a reviewer was given, until we have looked at what it did.


def expect(clone: Clone, commit: str) -> None:
    write_whole(clone.notes / _NOTE, commit.encode())


def keep(task_id: str, clone: Clone, post: Callable[[KeptAside], None]) -> None:
    """Does nothing unless a reviewer has been there since the last call."""
    note = clone.notes / _NOTE
    if not note.exists() or not clone.path.is_dir():
        return
    commit = note.read_text()
    clone.take_over(commit)
    if kept := side_work.keep(clone, side_work.find(clone, commit)) + _edited_files(task_id, clone, commit):
        post(KeptAside(task_id, kept))
    note.unlink()


def _edited_files(task_id: str, clone: Clone, commit: str) -> list[SideWork]:
    git = clone.runplans_git
    staging.stage(clone, commit, own_entries=None)
    if not git.changes("--cached", commit):
        return []
    edits = clone.repository.commit_unsigned(
        git("write-tree"), [commit], f"{task_id}: its reviewer's edits, unverified"
    )
    return [side_work.on_a_branch(clone, edits, "as a reviewer")]
