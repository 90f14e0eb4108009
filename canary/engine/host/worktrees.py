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
from canary.engine.core.settings import SETTINGS_FILE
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


def moved_on(base: Base, landed: str) -> Base:
    """The base as it stands now, with all that the run and the user have put on it."""
    name = base.name if landed == base.commit else base.target.removeprefix("refs/heads/")
    return find_base(Path(base.root), name)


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
                    # The settings come first, so that the gate sees them even where the list is cut.
                    names = sorted(files.split("\n"), key=lambda name: name != SETTINGS_FILE)
                    return GitDone(effect.task_id, commit, "\n".join(names))
                case Land():
                    return self._land(effect)
        except GitError as error:
            return GitRefused(effect.task_id, str(error).encode(errors="replace").decode())

    def retire(self, effect: Retire) -> None:
        """A worktree whose work could not be put on its branch stays where it is."""
        if not (self.path(effect.branch) / ".git").exists():
            return
        with contextlib.suppress(GitError):
            if effect.keep:
                self._commit(effect.branch, f"{effect.task_id}: unfinished work")
            git(self._base.root, "worktree", "remove", "--force", str(self.path(effect.branch)))
            if not effect.keep:
                git(self._base.root, "update-ref", "-d", f"refs/heads/{effect.branch}")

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
        entries = git(path, "status", "--porcelain=v2", "--branch", "-z", "-uall", "--ignore-submodules=dirty").split(
            "\0"
        )
        if nested := [entry[2:] for entry in entries if entry.startswith("? ") and entry.endswith("/")]:
            raise GitError(f"{path / nested[0]} is a repository of its own, and its files would not land")
        if f"# branch.head {branch}" not in entries:  # The agent left its branch, and no other must move.
            self._git(path, "checkout", "--quiet", "-B", branch)
        if all(entry.startswith("# ") for entry in entries if entry):
            return entries[0].removeprefix("# branch.oid ")
        git(path, "add", "--all")
        self._git(path, "commit", "--quiet", "--allow-empty", "--message", message)
        return git(path, "rev-parse", "HEAD")

    def _own(self, branch: str) -> Path:
        """The worktree, for our own use. Without its `.git` file, git would walk up and act on the user's checkout."""
        path = self.path(branch)
        if not (path / ".git").is_file():
            raise GitError(f"{path} is no longer a git worktree")
        private = path / (path / ".git").read_text(errors="surrogateescape").removeprefix("gitdir: ").rstrip("\n")
        if private.parent.name == "worktrees":
            for name in ("index.lock", "HEAD.lock"):  # No process of the task is left, so a lock is a dead one's.
                (private / name).unlink(missing_ok=True)
        return path

    def _land(self, effect: Land) -> GitDone:
        base, name = self._base, self._base.target.removeprefix("refs/heads/")
        tip, _, checkout = git(
            base.root, "for-each-ref", "--format=%(objectname) %(worktreepath)", base.target
        ).partition(" ")
        moved = bool(tip) and tip != self._landed
        was_on_target = name == base.name or self._landed != base.commit
        if moved and was_on_target and git(base.root, "merge-base", self._landed, tip) != self._landed:
            raise GitError(f"{name} was rewritten during the run, and landing would bring its old commits back")
        try:
            landed = self._merge(effect, self._landed, effect.commit)
            merged = self._merge(effect, tip, landed) if moved else landed
            if checkout:
                self._git(checkout, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", merged)
            else:  # Unlike update-ref, this refuses a branch that is being rebased or bisected.
                self._git(base.root, "branch", "--force", "--no-track", name, merged)
        except GitError:
            with contextlib.suppress(GitError):  # Or half a merge would be kept as the task's work.
                self._git(self._own(effect.branch), "checkout", "--quiet", "--force", effect.branch)
            raise
        self._landed = landed
        return GitDone(effect.task_id, landed)

    def _merge(self, effect: Land, onto: str, commit: str) -> str:
        """Merge in the task's own worktree, where a conflict harms nobody."""
        if git(self._base.root, "merge-base", onto, commit) == onto:
            return commit
        path = self._own(effect.branch)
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
