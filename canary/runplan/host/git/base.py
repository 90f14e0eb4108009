"""Finds the repository and the branch of a run, and refuses at once one in which no task could land."""

import re
from pathlib import Path

import msgspec

from canary.runplan.core.errors import NextAction, RunplanError
from canary.runplan.host.git.command import Git, GitError

GIT_VERSION_MIN = (2, 27)  # The first whose merge takes --no-autostash, and whose config lists scopes.


class Base(msgspec.Struct, frozen=True):
    """Where a run starts (`name`, at `commit`), and the local branch on which it lands."""

    root: str
    name: str
    commit: str
    target: str
    target_commit: str | None = None  # Where a remote base's local branch stood when the run began.

    @property
    def target_name(self) -> str:
        return self.target.removeprefix("refs/heads/")


def refuse_if_unusable(cwd: Path) -> None:
    _refuse_old_git(cwd)
    try:
        in_the_way = Git(cwd)("for-each-ref", "--format=%(refname)", "refs/heads/runpla[n]")  # Not those under it.
    except GitError as error:
        raise _no_repository(cwd, error) from None
    if in_the_way:
        problem = "a branch is named 'runplan', so git cannot make the tasks' branches, which are named runplan/…"
        raise RunplanError(f"{cwd}: {problem}", NextAction("Rename it.", "git branch --move runplan runplan-old"))


def _refuse_old_git(cwd: Path) -> None:
    advice = f"Install git {'.'.join(map(str, GIT_VERSION_MIN))} or later, and put it on PATH."
    try:
        said = Git(cwd)("version")
    except GitError as error:
        raise RunplanError(str(error), advice) from None
    found = re.search(r"(\d+)\.(\d+)", said)
    if found and (int(found[1]), int(found[2])) < GIT_VERSION_MIN:
        raise RunplanError(f"{said} is too old to land work safely", advice)


def _no_repository(cwd: Path, error: GitError) -> RunplanError:
    # Git's own message ends with the command that trusts the folder.
    if trusts := re.search(r"git config --global --add safe\.directory .+", str(error)):
        problem = "another user owns this repository, and it is not a safe.directory, so git will not work in it"
        return RunplanError(f"{cwd}: {problem}", NextAction("If you trust its owner, tell git so.", trusts[0]))
    make = NextAction("Or make one here.", "git init && git commit --allow-empty -m start")
    return RunplanError(f"{cwd}: no git repository: {error}", "Start runplan inside one.", make)


def find_base(cwd: Path, base_branch: str | None) -> Base:
    try:
        root = Git(cwd)("rev-parse", "--show-toplevel")
    except GitError as error:
        raise _no_repository(cwd, error) from None
    git, name = Git(Path(root)), base_branch or "HEAD"
    try:
        if name.startswith("-"):
            raise GitError(name)
        commit, ref = git("rev-parse", f"{name}^{{commit}}", "--symbolic-full-name", name, "--").split("\n")[:2]
    except GitError:
        if base_branch is None:
            first = NextAction("Make the first commit.", "git commit --allow-empty -m start")
            raise RunplanError(f"{root}: the repository has no commit", first) from None
        branches = NextAction("Fetch it, or set meta.base_branch to one of these.", "git branch --all")
        raise RunplanError(f"{root}: the base branch {name!r} does not exist", branches) from None
    if ref.startswith("refs/heads/"):
        return Base(root, ref.removeprefix("refs/heads/"), commit, ref)
    if ref.startswith("refs/remotes/"):
        target = "refs/heads/" + ref.split("/", 3)[3]
        return Base(root, name, commit, target, git.answer("rev-parse", "--verify", target))
    raise RunplanError(f"{root}: {name} is not a branch", "Check out a branch, or name one in meta.base_branch.")


def moved_on(base: Base, landed: str) -> Base:
    """The base as it stands now, with all that the run and the user have put on it."""
    name = base.name if landed == base.commit else base.target_name
    return find_base(Path(base.root), name)
