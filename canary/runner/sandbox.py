"""The mounts of one case, while its harness runs: what it may write, and stubs in place of the real agents."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from canary.model import templates
from canary.model.box import Box
from canary.model.case import Case
from canary.model.project import ProjectCopy
from canary.runner import mounts, real_cli, redirect
from canary.runner.shims import write_stubs
from canary.runner.workspace import Workspace


def bundled_agents(case: Case, path: str, project: ProjectCopy | None) -> real_cli.RealAgents:
    """It is slow the first time for a profile, so the helper process asks before it forks."""
    folder = Path(case.profile.path).parent
    names = templates.variables([], folder, folder, 0, case.profile.path, case.scenario.file, case.agent)
    command = []
    for word in case.profile.file.command:
        with contextlib.suppress(templates.TemplateError):  # Such a word names no file.
            command.append(templates.render(word, names | {"calls": 0}))
    folders = (project.source, str(Path(project.path, "shared"))) if project else (str(folder),)
    return real_cli.bundled(tuple(command or [""]), folders, path)


@contextlib.contextmanager
def sandbox(workspace: Workspace, box: Box, also_writable: list[Path]) -> Iterator[Box]:
    """Gives the box as it then is. Afterwards, the process can write where it could before."""
    wanted = workspace.profile.sandbox
    bundled = bundled_agents(workspace.case, workspace.caller_path, workspace.project)
    real_agents = bundled | real_cli.on_path(workspace.caller_path)
    write_stubs(workspace.stubs, workspace.socket, workspace.profile.agent.acp)
    needs_mounts = bool(wanted or real_agents or workspace.users_folder)
    with mounts.own_for_a_while(box.network and needs_mounts) as has_mounts:
        is_read_only = has_mounts and wanted and mounts.leave_writable_only([workspace.scratch, *also_writable])
        if is_read_only and not os.access("/tmp", os.W_OK):
            workspace.notes.append("In the sandbox, /tmp was read-only too: this system refuses an overlay on it.")
        if has_mounts and workspace.users_folder and not workspace.scratch.is_relative_to(workspace.users_folder):
            mounts.make_read_only(workspace.users_folder)
        if has_mounts:
            workspace.covered_agents += redirect.cover(real_agents, workspace.stubs)
        program = shutil.which(workspace.render(workspace.profile.command[0]), path=workspace.caller_path) or ""
        redirect.refuse_if_out_of_reach(program, [one for one in bundled if one not in workspace.covered_agents])
        yield replace(box, files=is_read_only, files_asked_for=wanted)
