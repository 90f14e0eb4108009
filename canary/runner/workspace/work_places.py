"""Looks, after the run, how far each change of an agent's has got: into the folder, onto a branch, to the remote."""

from typing import NamedTuple

from canary.history import Call
from canary.history.history import PlacedWork, WorkPlace
from canary.runner.workspace import users_work
from canary.runner.workspace.agents_work import holds
from canary.runner.workspace.users_work import Git
from canary.runner.workspace.workspace import Workspace


class Start(NamedTuple):
    """The repository as the harness found it."""

    branch: str
    branches: dict[str, str]

    @classmethod
    def of(cls, workspace: Workspace) -> "Start":
        return cls(workspace.git("branch", "--show-current"), users_work.branches(workspace.git))


class _Change(NamedTuple):
    call: int
    path: str
    text: str | None  # None: the file was removed.


def of_all_work(workspace: Workspace, start: Start, calls: list[Call]) -> list[PlacedWork]:
    """Of each path, only the last change counts, and only if its call succeeded."""
    changes: dict[str, _Change] = {}
    for call in calls:
        changes |= {path: _Change(call.number, path, text.strip()) for path, text in call.effects.files.items()}
        changes |= {path: _Change(call.number, path, None) for path in call.effects.removed}
    here = list(users_work.branches(workspace.git))
    there = list(users_work.branches(workspace.git_on_origin)) if workspace.origin.exists() else []
    placed = []
    for change in changes.values():
        if calls[change.call - 1].outcome == "success":
            local, remote = _having(workspace.git, here, change), _having(workspace.git_on_origin, there, change)
            found: dict[WorkPlace, bool] = {
                "folder": _is_in_folder(workspace, change),
                "some branch": bool(local or remote),
                "user's branch": start.branch in local,
                "remote": bool(remote),
                "user's branch on remote": start.branch in remote,
            }
            placed.append(PlacedWork(change.call, change.path, [place for place, is_so in found.items() if is_so]))
    return placed


def _is_in_folder(workspace: Workspace, change: _Change) -> bool:
    file = workspace.root / change.path
    return not file.exists() if change.text is None else holds(file, change.text)


def _having(git: Git, branches: list[str], change: _Change) -> set[str]:
    """By the longest line of its text. The empty line is in every file that is there."""
    if not branches:
        return set()
    line = max((change.text or "").split("\n"), key=len)
    refs = [f"refs/heads/{name}" for name in branches]
    found = git("--literal-pathspecs", "grep", "-lzF", "-e", line, *refs, "--", change.path)
    with_it = {hit.partition(":")[0].removeprefix("refs/heads/") for hit in found.split("\0") if hit}
    return set(branches) - with_it if change.text is None else with_it
