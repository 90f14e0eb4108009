"""Keeps a stub's made-up work away from the user's files, with a sandbox or without.

Each class has a `vet`, which sees every op of a stub before it is carried out, and gives the one to carry out.
"""

import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from canary.agents import ops
from canary.agents.step_interpreter import USUAL_WORK
from canary.agents.stub_process import StubProcess
from canary.errors import Hindered
from canary.runner.box import refusals
from canary.runner.evidence import read_file
from canary.runner.workspace.workspace import Workspace

Vet = Callable[[ops.Op, StubProcess], ops.Op]


class CaseFolders:
    """In a case, a stub works only in the case's folders."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._known: set[str] = set()

    def vet(self, op: ops.Op, stub: StubProcess) -> ops.Op:
        """A call that does no work, such as one for the version, may be made anywhere."""
        is_work = isinstance(op, ops.RemoveFile) or (isinstance(op, ops.WriteFile) and not op.is_asked_for)
        if stub.call.task_id or is_work or isinstance(op, ops.RunCommand):
            self._require(stub.persona.cwd)
        if isinstance(op, ops.WriteFile | ops.RemoveFile) and is_work:  # A link may lead it out.
            self._require(os.path.dirname(os.path.realpath(op.path)))
        return op

    def _require(self, folder: str) -> None:
        if folder in self._known:
            return
        if not self._is_the_cases(real := Path(os.path.realpath(folder))):
            raise Hindered(
                f"the harness had an agent work in {folder}, which is your own folder and not the case's, so we "
                f"stopped it. {refusals.how_to_stay_in(self._workspace.project is not None)}"
            )
        self._known.add(folder)
        if not real.is_relative_to(self._workspace.scratch):
            self._workspace.other_folders.add(real)

    def _is_the_cases(self, folder: Path) -> bool:
        if folder.is_relative_to(self._workspace.scratch):
            return True
        for temp_folder, old_entries in self._workspace.old_temp_entries.items():
            if temp_folder in folder.parents and folder.relative_to(temp_folder).parts[0] not in old_entries:
                return True
        return self._workspace.is_checked_out_in(folder)


class UsersFolder:
    """Under `exec` and the fixture, a stub works in the user's own folder. It replaces only what a stub wrote."""

    def __init__(self, runs_commands: bool) -> None:
        """`runs_commands`: the user wrote the scenario, and so its `run` steps too."""
        self.notes: list[str] = []
        self._runs_commands = runs_commands
        self._texts_written: set[tuple[str, str]] = set()  # Each with the name of its file.

    def vet(self, op: ops.Op, stub: StubProcess) -> ops.Op:
        if isinstance(op, ops.RunCommand) and not self._runs_commands:
            self._note(stub, f"A stub did not run `{op.argv[-1]}`, since it works in your own folder.")
            return ops.RunCommand(["true"], may_fail=True)
        if isinstance(op, ops.RemoveFile) and not self._is_free(Path(op.path)):
            self._note(stub, f"A stub did not remove your {op.path}.")
            return ops.RunCommand(["true"], may_fail=True)
        if not isinstance(op, ops.WriteFile) or op.is_asked_for:
            return op
        numbered = (f"{op.path}.canary{number}" for number in itertools.count(2))
        path = next(filter(self._is_free, map(Path, itertools.chain([op.path, f"{op.path}.canary"], numbered))))
        if path != Path(op.path):
            self._note(stub, f"A stub left your {op.path} as it was, and wrote {path.name} beside it.")
        self._texts_written.add((path.name, op.text))
        return replace(op, path=str(path))

    def _is_free(self, path: Path) -> bool:
        if not os.path.lexists(path):
            return True
        text = None if path.is_symlink() else read_file(path, "").text
        return text is not None and ((path.name, text) in self._texts_written or bool(re.fullmatch(USUAL_WORK, text)))

    def _note(self, stub: StubProcess, note: str) -> None:
        stub.call.notes.append(note)
        if note not in self.notes:
            self.notes.append(note)
