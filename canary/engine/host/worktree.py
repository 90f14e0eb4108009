"""One task's worktree: what in it is the task's work, and putting it back as a commit has it."""

import contextlib
import re
import shutil
from pathlib import Path

from canary.engine.host import submodules, unlandable, users_work
from canary.engine.host.git import Committer, GitError, git, git_folder_of, names_from
from canary.engine.host.made_by_setup import MadeBySetup
from canary.engine.host.repository import Base

_UNSIGNED_NOTE = "Saved by runplan, unsigned and unchecked."


class Worktree:
    def __init__(self, base: Base, path: Path, branch: str, committer: Committer) -> None:
        self.path = path
        self.branch = branch
        self.made_by_setup = MadeBySetup(path)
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
        users_work.note_stashes(self.path)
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
        self._unhide_files()
        git(self.path, "checkout", "--quiet", "--force", "-B", self.branch, commit)
        spared = [f"--exclude=/{_as_pattern(name)}" for name in self.made_by_setup.names()]
        git(self.path, "clean", "--quiet", "--force", "--force", "-d", *spared)
        submodules.provide(self.path, self._checkout)

    def undo_setup(self) -> None:
        git(self.path, "clean", "--quiet", "--force", "--force", "-d", "-x")

    def commit(self, base_commit: str, message: str) -> str:
        """Put the agent's work on the task's branch, unless it cannot land. Returns the commit."""
        has_changes = self._stage(base_commit)
        # Saved work is committed anew, so that what lands is signed.
        is_saved = self._saved_mark.exists() and self._saved_mark.read_text() == self._head()
        if has_changes or is_saved:
            amend = ["--amend"] if is_saved else []
            self._committer.run(self.path, "commit", "--quiet", "--allow-empty", *amend, "--message", message)
            self._saved_mark.unlink(missing_ok=True)
        return self._head()

    def save(self, base_commit: str, message: str) -> None:
        """Like `commit`, for a blocked task. It asks no signer, since that may be what blocked it."""
        if self._stage(base_commit):
            self._committer.run_unsigned(self.path, "commit", "--allow-empty", "-m", message, "-m", _UNSIGNED_NOTE)
            self._saved_mark.write_text(self._head())

    def changed_files(self, base_commit: str, commit: str) -> list[str]:
        """What landing the commit would change. A renamed file is there under both its names."""
        options = ("--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
        entries = names_from(self._checkout, "diff", *options, f"{base_commit}...{commit}", "--")
        for facts, path in zip(entries[::2], entries[1::2], strict=True):
            _, mode, _, pinned, _ = facts.split()
            if mode == submodules.GITLINK_MODE:
                self._refuse_unpushed(path, pinned)
        return entries[1::2]

    def _head(self) -> str:
        return git(self.path, "rev-parse", "HEAD")

    def _refuse_unpushed(self, path: str, commit: str) -> None:
        if not submodules.is_known_elsewhere(self.path, self._checkout, path, commit):
            problem = f"the submodule {path} is at a commit that only this worktree has, so its files would not land"
            raise GitError(problem, "other-repository")

    def _stage(self, base_commit: str) -> bool:
        """Stage the agent's work, and nothing else, on the task's branch. Returns whether there is any to commit."""
        self._unhide_files()
        status = unlandable.Status(self.path)
        nested = [path for path in status.nested_repositories if not self.made_by_setup.includes(path)]
        unlandable.refuse_other_repositories(self.path, nested)
        unlandable.refuse_half_done(self.path, status)
        if status.head != base_commit:
            users_work.refuse_mixed_history(self.path, base_commit, self._base.target)
        if status.branch != self.branch:  # The agent left its branch, and no other must move.
            git(self.path, "update-ref", f"refs/heads/{self.branch}", "HEAD")
            git(self.path, "symbolic-ref", "HEAD", f"refs/heads/{self.branch}")

        has_changes = not status.is_clean
        if has_changes:
            git(self.path, "add", "--all", config=("core.sparseCheckout=false",))
        if self.made_by_setup.names():
            self._unstage_what_setup_made(base_commit)
            has_changes = bool(git(self.path, "diff", "--cached", "--name-only", "--ignore-submodules=none"))
        unlandable.refuse_staged_markers(self.path, base_commit)
        users_work.refuse_popped_stash(self.path, base_commit)
        return has_changes

    def _unstage_what_setup_made(self, base_commit: str) -> None:
        paths = [f":(literal){name}" for name in self.made_by_setup.names()]
        # The agent committed such a file, as with `git add -A`. It may be `.env`, so no commit may keep it.
        if git(self.path, "rev-list", f"{base_commit}..HEAD", "--", *paths):
            (git_folder_of(self.path) / "MERGE_HEAD").unlink(missing_ok=True)
            git(self.path, "reset", "--quiet", "--soft", git(self.path, "merge-base", base_commit, "HEAD"))
        git(self.path, "reset", "--quiet", "--", *paths)

    def _unhide_files(self) -> None:
        """Git neither sees nor undoes edits to a file that is marked skip-worktree or assume-unchanged."""
        marked = [entry[2:] for entry in names_from(self.path, "ls-files", "-v") if entry[0] in "hsS"]
        # A sparse checkout marks the files that it leaves out.
        if present := [name for name in marked if (self.path / name).exists()]:
            git(self.path, "update-index", "--no-skip-worktree", "--", *present)
            git(self.path, "update-index", "--no-assume-unchanged", "--", *present)

    @property
    def _saved_mark(self) -> Path:
        return git_folder_of(self.path) / "runplan-saved-commit"


def _as_pattern(name: str) -> str:
    return re.sub(r"[][*?\\ ]", r"\\\g<0>", name)
