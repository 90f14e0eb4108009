"""One task's worktree: what in it is the task's work, and putting it back as a commit has it."""

import contextlib
import os
import re
import shutil
from pathlib import Path

from canary.engine.host import submodules, unlandable
from canary.engine.host.git import Committer, GitError, git, git_folder_of, names_from
from canary.engine.host.repository import Base

_UNSIGNED_NOTE = "Saved by runplan, unsigned and unchecked."


class Worktree:
    def __init__(self, base: Base, path: Path, branch: str, committer: Committer) -> None:
        self.path = path
        self.branch = branch
        self._base = base
        self._checkout = Path(base.root)
        self._committer = committer

    @property
    def exists(self) -> bool:
        return (self.path / ".git").is_file()

    def create(self, commit: str, is_known: bool = False) -> None:
        """`is_known`: git may still list it. If its folder is there, the engine died while it made that."""
        if self.path.exists() or is_known:
            shutil.rmtree(self.path, ignore_errors=True)
            with contextlib.suppress(GitError):
                self.remove()
        add = ("worktree", "add", "--quiet", "-B", self.branch, str(self.path), commit)
        git(self._checkout, *add, config=("core.logAllRefUpdates=true",))  # The reflog tells what the agent did.
        submodules.provide(self.path, self._checkout)

    def remove(self) -> None:
        git(self._checkout, "worktree", "remove", "--force", "--force", str(self.path))

    def take_over(self) -> None:
        """Call it before any git command here. Without the `.git` file, git would act on the user's checkout."""
        if not self.exists:
            raise GitError(f"{self.path} is no longer a git worktree", "worktree-gone")
        private = git_folder_of(self.path)
        if private.parent.name == "worktrees":
            for name in ("index.lock", "HEAD.lock"):  # No process of the task is left, so a lock is a dead one's.
                (private / name).unlink(missing_ok=True)

    def restore(self, commit: str) -> None:
        """Undo what checks or a reviewer did. What `setup` made, and what git ignores, stays."""
        git(self.path, "checkout", "--quiet", "--force", "-B", self.branch, commit)
        spared = [f"--exclude=/{_as_pattern(name)}" for name in self._made_by_setup()]
        git(self.path, "clean", "--quiet", "--force", "--force", "-d", *spared)
        submodules.provide(self.path, self._checkout)

    def undo_setup(self) -> None:
        git(self.path, "clean", "--quiet", "--force", "--force", "-d", "-x")

    def note_what_setup_made(self) -> None:
        """File by file, so that what the agent later puts into the same folder is still its work."""
        made = names_from(self.path, "ls-files", "--others", "--exclude-standard")
        self._setup_list.write_bytes(os.fsencode("\0".join(made)))

    def commit(self, base_commit: str, message: str) -> str:
        """Put the agent's work on the task's branch, unless it cannot land. Returns the commit."""
        status = self._stage(base_commit)
        # Saved work is committed anew, so that what lands is signed.
        replaces_saved = self._saved_mark.exists()
        if status.is_clean and not replaces_saved:
            return status.head
        amend = ["--amend"] if replaces_saved and self._saved_mark.read_text() == status.head else []
        self._committer.run(self.path, "commit", "--quiet", "--allow-empty", *amend, "--message", message)
        self._saved_mark.unlink(missing_ok=True)
        return git(self.path, "rev-parse", "HEAD")

    def save(self, base_commit: str, message: str) -> None:
        """Like `commit`, for a blocked task. It asks no signer, since that may be what blocked it."""
        if not self._stage(base_commit).is_clean:
            self._committer.run_unsigned(self.path, "commit", "--allow-empty", "-m", message, "-m", _UNSIGNED_NOTE)
            self._saved_mark.write_text(git(self.path, "rev-parse", "HEAD"))

    def changed_files(self, base_commit: str, commit: str) -> list[str]:
        """What landing the commit would change. A renamed file is there under both its names."""
        options = ("--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
        entries = names_from(self._checkout, "diff", *options, f"{base_commit}...{commit}", "--")
        for facts, path in zip(entries[::2], entries[1::2], strict=True):
            _, mode, _, pinned, _ = facts.split()
            if mode == submodules.GITLINK_MODE:
                self._refuse_unpushed(path, pinned)
        return entries[1::2]

    def _refuse_unpushed(self, path: str, commit: str) -> None:
        if not submodules.is_known_elsewhere(self.path, self._checkout, path, commit):
            problem = f"the submodule {path} is at a commit that only this worktree has, so its files would not land"
            raise GitError(problem, "other-repository")

    def _stage(self, base_commit: str) -> unlandable.Status:
        """Stage all of the agent's work on the task's branch. Returns the status from before that."""
        made_by_setup = [f":(literal){name}" for name in self._made_by_setup()]
        if made_by_setup and git(self.path, "rev-list", f"{base_commit}..HEAD", "--", *made_by_setup):
            # The agent committed such a file, as with `git add -A`. It may be `.env`, so no commit may keep it.
            self._return_to_branch(unlandable.Status(self.path), base_commit)
            git(self.path, "reset", "--quiet", "--soft", git(self.path, "merge-base", base_commit, "HEAD"))
        status = unlandable.Status(self.path)
        status.nested_repositories = [one for one in status.nested_repositories if not self._is_from_setup(one)]
        unlandable.refuse_other_repositories(self.path, status)
        self._return_to_branch(status, base_commit)
        if not status.is_clean:
            git(self.path, "add", "--all")
        if made_by_setup:
            git(self.path, "reset", "--quiet", "--", *made_by_setup)
            status.is_clean = not git(self.path, "diff", "--cached", "--name-only", "--ignore-submodules=none")
        unlandable.refuse_staged_markers(self.path, base_commit)
        return status

    def _return_to_branch(self, status: unlandable.Status, base_commit: str) -> None:
        """An agent may have left its branch, and no other branch must move."""
        unlandable.refuse_half_done(self.path, status)
        unlandable.refuse_strangers_commits(self.path, status, self.branch, [base_commit, self._base.target])
        if status.branch != self.branch:
            git(self.path, "update-ref", f"refs/heads/{self.branch}", "HEAD")
            git(self.path, "symbolic-ref", "HEAD", f"refs/heads/{self.branch}")

    def _made_by_setup(self) -> list[str]:
        """The files and folders that `setup` made and git does not ignore."""
        if not self._setup_list.exists():
            return []
        return [name for name in os.fsdecode(self._setup_list.read_bytes()).split("\0") if name]

    def _is_from_setup(self, path: str) -> bool:
        return any(Path(path).is_relative_to(name) for name in self._made_by_setup())

    @property
    def _setup_list(self) -> Path:
        return git_folder_of(self.path) / "runplan-made-by-setup"

    @property
    def _saved_mark(self) -> Path:
        return git_folder_of(self.path) / "runplan-saved-commit"


def _as_pattern(name: str) -> str:
    return re.sub(r"[][*?\\ ]", r"\\\g<0>", name)
