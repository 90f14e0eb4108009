"""Git: a worktree for each task, and landing by merge.

The user's branch only ever moves forward, through a fast-forward that git itself refuses where it would touch
uncommitted files. Nothing is pushed, and nothing outside a task's own worktree is reset.
"""

import contextlib
import shutil
import subprocess
from pathlib import Path

import msgspec

from canary.engine.core.errors import NextAction, RunplanError
from canary.engine.core.messages import Commit, GitDone, GitRefused, Land, Prepare, Retire
from canary.engine.host.processes import environment

GIT_TIMEOUT_S = 600


class GitError(Exception):
    pass


class Base(msgspec.Struct, frozen=True):
    """Where a run starts (`name`, at `commit`), and the local branch on which it lands."""

    root: str
    name: str
    commit: str
    target: str


def git(cwd: Path | str, *args: str, config: tuple[str, ...] = ()) -> str:
    try:
        done = subprocess.run(
            ["git", "-c", "core.quotePath=false", "-c", "maintenance.auto=false", *config, *args],
            cwd=cwd,
            env=environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,  # Ctrl-C must not cut a landing in half.
            timeout=GIT_TIMEOUT_S,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(f"cannot run git {args[0]}: {error}") from None
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace").strip()
        raise GitError(said or f"git {args[0]} exited {done.returncode}")
    return done.stdout.decode(errors="surrogateescape").rstrip("\n")


def find_base(cwd: Path, base_branch: str | None) -> Base:
    try:
        root = git(cwd, "rev-parse", "--show-toplevel")
    except GitError as error:
        make = NextAction("Or make one here.", "git init && git commit --allow-empty -m start")
        raise RunplanError(f"{cwd}: no git repository: {error}", "Start runplan inside one.", make) from None
    name = base_branch or "HEAD"
    try:
        if name.startswith("-"):
            raise GitError(name)
        commit, ref = git(root, "rev-parse", f"{name}^{{commit}}", "--symbolic-full-name", name, "--").split("\n")[:2]
    except GitError:
        if base_branch is None:
            first = NextAction("Make the first commit.", "git commit --allow-empty -m start")
            raise RunplanError(f"{root}: the repository has no commit", first) from None
        branches = NextAction("Fetch it, or set meta.base_branch to one of these.", "git branch --all")
        raise RunplanError(f"{root}: the base branch {name!r} does not exist", branches) from None
    if ref.startswith("refs/heads/"):
        return Base(root, ref.removeprefix("refs/heads/"), commit, ref)
    if ref.startswith("refs/remotes/"):
        return Base(root, name, commit, "refs/heads/" + ref.split("/", 3)[3])
    raise RunplanError(f"{root}: {name} is not a branch", "Check out a branch, or name one in meta.base_branch.")


class Worktrees:
    """Call it from one thread: landings must not overlap, and git's own bookkeeping of worktrees is not atomic."""

    def __init__(self, base: Base, folder: Path, landed: str) -> None:
        self._base = base
        self._folder = folder
        self._landed = landed
        self._identity: tuple[str, ...] | None = None

    def path(self, branch: str) -> Path:
        return self._folder / branch.rpartition("/")[2]

    def perform(self, effect: Prepare | Commit | Land) -> GitDone | GitRefused:
        try:
            match effect:
                case Prepare():
                    return self._prepare(effect)
                case Commit():
                    commit = self._commit(effect.branch, effect.message)
                    files = git(self._base.root, "diff", "--name-only", effect.base_commit, commit, "--")
                    return GitDone(effect.task_id, commit, files)
                case Land():
                    return self._land(effect)
        except GitError as error:
            return GitRefused(effect.task_id, str(error).encode(errors="replace").decode())

    def retire(self, effect: Retire) -> None:
        """A worktree whose work could not be put on its branch stays where it is."""
        if not (self.path(effect.branch) / ".git").exists():
            return
        with contextlib.suppress(GitError):
            if effect.keep and self._on_branch(effect.branch):
                self._commit(effect.branch, f"{effect.task_id}: unfinished work")
            git(self._base.root, "worktree", "remove", "--force", str(self.path(effect.branch)))
            if not effect.keep:
                git(self._base.root, "update-ref", "-d", f"refs/heads/{effect.branch}")

    def _on_branch(self, branch: str) -> bool:
        """False after a landing that failed: the work is on its branch already, and the worktree holds a merge."""
        return git(self.path(branch), "rev-parse", "--symbolic-full-name", "HEAD") != "HEAD"

    def _prepare(self, effect: Prepare) -> GitDone:
        path = self.path(effect.branch)
        if path.exists():  # The engine died while it made this one, before any agent had worked there.
            shutil.rmtree(path, ignore_errors=True)
            with contextlib.suppress(GitError):
                git(self._base.root, "worktree", "remove", "--force", "--force", str(path))
        self._git(self._base.root, "worktree", "add", "--quiet", "-B", effect.branch, str(path), self._landed)
        return GitDone(effect.task_id, self._landed)

    def _commit(self, branch: str, message: str) -> str:
        path = self._own(branch)
        if git(path, "status", "--porcelain", "--untracked-files=all", "--ignore-submodules=dirty"):
            git(path, "add", "--all")
            self._git(path, "commit", "--quiet", "--allow-empty", "--message", message)
        commit, ref = git(path, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split("\n")
        if ref != f"refs/heads/{branch}":  # The agent switched branches.
            self._git(path, "checkout", "--quiet", "-B", branch)
        return commit

    def _own(self, branch: str) -> Path:
        """Without its `.git` file, git would walk up from a worktree and act on the user's checkout."""
        path = self.path(branch)
        if not (path / ".git").is_file():
            raise GitError(f"{path} is no longer a git worktree")
        return path

    def _land(self, effect: Land) -> GitDone:
        root, target = self._base.root, self._base.target
        landed = self._merge(effect, self._landed, effect.commit)
        tip, _, checkout = git(root, "for-each-ref", "--format=%(objectname) %(worktreepath)", target).partition(" ")
        merged = self._merge(effect, tip, landed) if tip and tip != self._landed else landed
        if checkout:
            self._git(checkout, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", merged)
        else:
            git(root, "update-ref", target, merged, tip)
        self._landed = landed
        return GitDone(effect.task_id, landed)

    def _merge(self, effect: Land, onto: str, commit: str) -> str:
        """Merge in the task's own worktree, where a conflict harms nobody."""
        path = self._own(effect.branch)
        if git(path, "merge-base", onto, commit) == onto:
            return commit
        self._git(path, "checkout", "--quiet", "--force", "--detach", onto)
        git(path, "clean", "--quiet", "--force", "-d")
        self._git(path, "merge", "--ff", "--no-edit", "--message", f"Land {effect.task_id}", commit)
        return git(path, "rev-parse", "HEAD")

    def _git(self, cwd: Path | str, *args: str) -> str:
        """For commands that make commits or would run hooks. The gate is what checks a task, so hooks are off."""
        if self._identity is None:
            self._identity = ()
            try:
                git(self._base.root, "var", "GIT_COMMITTER_IDENT")
            except GitError:
                self._identity = ("-c", "user.name=runplan", "-c", "user.email=runplan@localhost")
        return git(cwd, *args, config=("-c", "core.hooksPath=/dev/null", *self._identity))
