"""Tells whether the user has put a blocked task's work on their branch: by a merge, a squash or a cherry-pick."""

import tempfile
from pathlib import Path

from canary.runplan.core.records.state import TaskState
from canary.runplan.host.git.command import Change, Git, GitError


def has_work_of(git: Git, tip: str, state: TaskState) -> bool:
    """Only work that its coder called done counts."""
    if not state.has_finished_work or state.base_commit is None or state.commit is None:
        return False
    if git.contains(tip, state.commit):
        return True
    try:
        since = {change.path: change for change in git.changes(state.commit, tip)}
        work = git.changes(state.base_commit, state.commit)
        return all(_survives(git, change, since[change.path]) for change in work if change.path in since)
    except GitError:  # The two sides of a file conflict, or the work's commit is gone.
        return False


def _survives(git: Git, work: Change, since: Change) -> bool:
    """For a file that is not as the work left it: whether merging the work into it would change nothing."""
    if not work.is_plain_file or not work.old_mode == work.new_mode == since.new_mode:
        return False
    with tempfile.TemporaryDirectory() as folder:
        users, base, works = Path(folder, "users"), Path(folder, "base"), Path(folder, "works")
        for file, blob in ((users, since.new_id), (base, work.old_id), (works, work.new_id)):
            file.write_bytes(git.output("cat-file", "blob", blob))
        return git.output("merge-file", "--stdout", str(users), str(base), str(works)) == users.read_bytes()
