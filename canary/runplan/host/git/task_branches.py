"""Moves the tasks' branches in the user's repository, and never off a commit that the user has put there."""

from pathlib import Path

from canary.runplan.host.git.command import GitError
from canary.runplan.host.git.repository import Repository
from canary.runplan.host.runs import write_whole


class TaskBranches:
    def __init__(self, repository: Repository, run_folder: Path) -> None:
        self._repository = repository
        self._notes = run_folder / "branches"  # A branch outlives its clones, so these are not kept with them.

    def move(self, branch: str, commit: str) -> None:
        tip = self._repository.tip_of(f"refs/heads/{branch}")
        if tip.commit == commit:
            return
        if tip.checkout or not self._may_leave(branch, tip.commit, commit):
            problem = f"you have checked out the task's branch {branch}, or committed to it"
            raise GitError(f"{problem}: rename it with `git branch --move`", "checkout")
        self.note_as_ours(branch, tip.commit, commit)  # Both, since runplan may die before it has moved the branch.
        self._repository.set_branch(branch, commit, only_from=tip.commit)

    def note_as_ours(self, branch: str, *commits: str) -> None:
        self._notes.mkdir(exist_ok=True)
        write_whole(self._note_of(branch), " ".join(commits).encode())

    def _may_leave(self, branch: str, old: str, new: str) -> bool:
        note = self._note_of(branch)
        if not old or (note.exists() and old in note.read_text().split()):
            return True
        return self._repository.git.contains(new, old)

    def _note_of(self, branch: str) -> Path:
        return self._notes / branch.rpartition("/")[2]
