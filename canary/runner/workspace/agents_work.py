"""Looks, after the run, for the files that the agents wrote."""

import os
from pathlib import Path

from canary.agents.ops import Op, RunCommand
from canary.agents.stub_process import StubProcess
from canary.history import Call
from canary.history.history import LostWork
from canary.runner.evidence import read_file
from canary.runner.workspace.users_work import Git
from canary.runner.workspace.workspace import Workspace


class UndoneByAgents:
    """An agent's own command may delete or change what an agent wrote. The harness has not lost that."""

    def __init__(self, calls: list[Call]) -> None:
        self._calls = calls
        self._before_command: dict[int, list[tuple[Call, str]]] = {}  # By the number of the call that runs it.

    def note(self, op: Op, stub: StubProcess) -> None:
        """Is given each op before it is carried out. So the one before it is over."""
        folder = Path(stub.persona.cwd)
        for call, path in self._before_command.pop(stub.call.number, []):
            if path in call.effects.files and not holds(folder / path, call.effects.files[path].strip()):
                del call.effects.files[path]
        if isinstance(op, RunCommand) and stub.call.effects.ran_commands:
            written = ((call, path, text) for call in self._calls for path, text in call.effects.files.items())
            there = [(call, path) for call, path, text in written if holds(folder / path, text.strip())]
            self._before_command[stub.call.number] = there


def lost(workspace: Workspace, calls: list[Call]) -> list[LostWork]:
    """Of each path, only the last writing counts. It may be in any folder of the case, or at the tip of any ref."""
    last_writer = {path: call for call in calls for path in call.effects.files}
    wanted = {path: call.effects.files[path].strip() for path, call in last_writer.items() if call.outcome == "success"}
    missing = {path: text for path, text in wanted.items() if not holds(workspace.root / path, text)}
    for folder in (*workspace.other_folders, workspace.scratch):
        if missing:
            _drop_those_in_other_folders(folder, missing)
    if missing:
        _drop_those_in_git(workspace.git, missing)
    if missing and workspace.origin.exists():
        _drop_those_in_git(workspace.git_on_origin, missing)
    return [LostWork(last_writer[path].number, path) for path in missing]


def holds(file: Path, text: str) -> bool:
    found = read_file(file, "").text
    return found is not None and text in found


def _drop_those_in_other_folders(top: Path, missing: dict[str, str]) -> None:
    for folder, subfolders, _ in os.walk(top):
        subfolders[:] = [name for name in subfolders if name not in (".git", "node_modules")]
        for path in [path for path, text in missing.items() if holds(Path(folder, path), text)]:
            del missing[path]


def _drop_those_in_git(git: Git, missing: dict[str, str]) -> None:
    """A stash keeps untracked files in its third parent. The reflog does not count: nobody is told to look there."""
    tips = git("for-each-ref", "--format=%(objectname)").split()
    stashes = git("stash", "list", "--format=%H").split()
    for commit in dict.fromkeys(["HEAD", *tips, *stashes, *(f"{stash}^3" for stash in stashes)]):
        names = git("ls-tree", "-r", "-z", "--name-only", commit).split("\0")
        for path, text in list(missing.items()):
            # The agent may have been started in a folder inside the repository.
            same_name = (name for name in names if f"/{name}".endswith(f"/{path}"))
            if any(text in git("show", f"{commit}:{name}") for name in same_name):
                del missing[path]
        if not missing:
            return
