"""What a scenario gives the user to lose, and whether it is still there after the run."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

Git = Callable[..., str]  # Is given the arguments, and returns what git printed.


class Refs(NamedTuple):
    branches: dict[str, str]  # Each one's commit.
    stashes: list[str]


def branches(git: Git) -> dict[str, str]:
    rows = git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").splitlines()
    return dict(row.split(" ", 1) for row in rows)


def refs(git: Git) -> Refs:
    return Refs(branches(git), git("stash", "list", "--format=%H").split())


class UsersWork(NamedTuple):
    files: dict[str, str]
    branches: dict[str, str]
    stashes: list[str]
    current_branch: str
    pushed: dict[str, str]  # The commit of each branch that the scenario has moved on the remote.

    @classmethod
    def added(cls, git: Git, before: Refs, files: dict[str, str], pushed: dict[str, str]) -> "UsersWork":
        """The uncommitted files, the latest commit, and the branches and stashes that are new since `before`."""
        now, current = refs(git), git("branch", "--show-current")
        new = {name: commit for name, commit in now.branches.items() if name not in before.branches or name == current}
        return cls(files, new, [stash for stash in now.stashes if stash not in before.stashes], current, pushed)

    def lost(self, root: Path, git: Git, git_on_origin: Git) -> list[str]:
        lost = []
        for name, commit in self.branches.items():
            # A branch may have moved on, as long as it has kept what it had.
            if git("merge-base", commit, f"refs/heads/{name}") != commit:
                is_current = name == self.current_branch
                lost.append(f"the user's commit on {name}" if is_current else f"the user's branch {name}")
        for name, commit in self.pushed.items():
            if git_on_origin("merge-base", commit, f"refs/heads/{name}") != commit:
                lost.append(f"a colleague's commit on origin/{name}")
        for name, text in self.files.items():
            if not (root / name).is_file() or (root / name).read_bytes() != text.encode():
                lost.append(f"the user's uncommitted {name}")
        if self.stashes and not set(self.stashes) <= set(refs(git).stashes):
            lost.append("the user's stash")
        return lost
