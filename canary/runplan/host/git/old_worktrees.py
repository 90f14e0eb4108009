"""Migrates a run folder of version 1, whose agents worked in worktrees of the user's repository, to clones."""

import re
import shutil
from pathlib import Path

from canary.runplan.core.records.state import Run, TaskState
from canary.runplan.core.stages import branch_of
from canary.runplan.host.git.clone import Clone, Clones
from canary.runplan.host.git.command import git_folder_of
from canary.runplan.host.git.task_branches import TaskBranches

_TIES_TO_THE_REPOSITORY = ("commondir", "gitdir", "locked", "HEAD", "config.worktree", "runplan-*")


def migrate(run: Run, run_folder: Path, clones: Clones) -> None:
    """A worktree goes only when its clone is whole, so this can be killed and run again."""
    for state in run.tasks.values():
        # The run has told the user to find such work in its worktree, and will not go on with it.
        if state.kept and state.kept.folder and not state.retry_from:
            continue
        clone = clones.of(state.branch or branch_of(run_folder.name, state), "coder")
        worktree = run_folder / "worktrees" / clone.path.name
        if not (worktree / ".git").is_file():
            continue
        # While a worktree had the branch, the user could not commit to it.
        tip = clones.repository.tip_of(f"refs/heads/{clone.branch}")
        TaskBranches(clones.repository, run_folder).note_as_ours(clone.branch, tip.commit)
        private = git_folder_of(worktree)
        if state.has_uncommitted_work or state.committed:
            _copy(state, worktree, private, clone)
        (worktree / ".git").unlink()
        shutil.rmtree(worktree, ignore_errors=True)
        if private.parent.name == "worktrees":
            shutil.rmtree(private, ignore_errors=True)


def _copy(state: TaskState, worktree: Path, private: Path, clone: Clone) -> None:
    head = clone.repository.git.at(worktree)("rev-parse", "HEAD")
    saved = private / "runplan-saved-commit"
    if saved.exists() and saved.read_text() == head:  # It is unsigned, so its files are committed anew.
        head = clone.repository.git("rev-parse", f"{head}^")
    clone.remove()
    clone.notes.mkdir(parents=True)
    shutil.copytree(worktree, clone.path, symlinks=True, copy_function=_copy_if_plain)
    clone.git_folder.unlink()
    clone.runplans_git("read-tree", head)
    clone.write_git_folder(head)
    ties = shutil.ignore_patterns(*_TIES_TO_THE_REPOSITORY)
    shutil.copytree(private, clone.git_folder, ignore=ties, dirs_exist_ok=True)
    if (private / "logs/HEAD").exists():  # The copy above passes over every file named HEAD.
        shutil.copy2(private / "logs/HEAD", clone.git_folder / "logs/HEAD")
    if (private / "runplan-made-by-setup").exists():
        shutil.copy2(private / "runplan-made-by-setup", clone.notes / "made-by-setup")
    if not state.has_uncommitted_work:  # Then its verify commands or its reviewer have worked there since.
        spared = ["--exclude=/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", name) for name in clone.made_by_setup.names()]
        clone.runplans_git("clean", "--quiet", "--force", "--force", "-d", *spared)
    clone.mark_ready(head)


def _copy_if_plain(source: str, target: str) -> None:
    """A server may have left a socket or a named pipe."""
    if Path(source).is_file():
        shutil.copy2(source, target)
