"""The box as the case's own process builds it: what may be written, and stubs in place of the real agents.

There is no way out of it again, so what the case keeps is left in its folder, for the supervisor to fetch.
"""

import contextlib
import os
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from canary.errors import CannotJudge, Hindered
from canary.findings.box import Box
from canary.history import Call
from canary.history.project import ProjectCopy
from canary.runner.box import landlock, mounts, places, refusals, sandbox_exec, system_calls
from canary.runner.box.means import Means
from canary.runner.box.write_watch import Brief
from canary.runner.box.zones import Zone, Zones
from canary.runner.stubs import real_cli, redirect
from canary.runner.workspace.workspace import Workspace
from canary.spec import Case, templates

_NO_FENCE = (
    "the harness was not started, since nothing on this system can keep it from changing your files. "
    "That takes user namespaces or Landlock (Linux 5.19 or later), or sandbox-exec on macOS. "
    "To run it all the same, as on a machine that you throw away, pass --no-sandbox or put `sandbox = false` "
    "into the profile."
)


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


class Sandbox:
    def __init__(self, workspace: Workspace, box: Box, means: Means, also_writable: list[Path]) -> None:
        is_wanted = workspace.profile.sandbox
        if is_wanted and means.fence is None and not workspace.case.profile.is_our_own:
            raise Hindered(_NO_FENCE)
        self._workspace = workspace
        self._means = means
        self._fence = means.fence if is_wanted else None
        self._own = [workspace.scratch, *also_writable]
        self._overlaid: list[Path] = []
        self._mount_points: list[Path] = []  # Those inside the temporary folders.
        self.box = replace(box, files=self._fence is not None, files_asked_for=is_wanted)
        self._is_watched = self.box.files and means.can_watch
        self._may_refuse_unseen = self.box.files and not means.can_watch

    def prepare(self) -> None:
        """Before the workspace is built."""
        workspace = self._workspace
        redirect.write_stubs(workspace.stubs, workspace.socket, workspace.profile.agent.acp)
        if workspace.project and self._may_refuse_unseen and self._means.overlay_options is None:
            workspace.project = workspace.project.with_own_copies_of_what_is_built()

    def close(self, watch: socket.socket, workspace: Workspace) -> None:
        """Before the first command that is not ours. The project is copied by then, which the box would slow."""
        has_mounts = self._means.has_mounts and mounts.enter_own()
        if has_mounts:
            self._mount()
        elif self._fence == "mounts":
            raise Hindered("the sandbox could not be set up: the system has refused one more mount namespace.")
        self._keep_real_agents_out(has_mounts)
        if self._fence == "landlock":
            landlock.leave_writable_only([*self._own, *self._watched_temp_folders])
        if self._fence == "sandbox-exec":
            workspace.fence = sandbox_exec.leaving_writable_only(self._own)
        if self._is_watched:
            brief = Brief(self._zones(), self._workspace.secret, None if self.box.network else self._workspace.port)
            system_calls.stop_calls_from_now_on(watch, msgspec.json.encode(brief) + b"\n", bool(brief.made_up_key))
            watch.recv(1)  # The case may have to wait for its turn.

    def _keep_real_agents_out(self, has_mounts: bool) -> None:
        workspace, path = self._workspace, self._workspace.caller_path
        bundled = bundled_agents(workspace.case, path, workspace.project)
        if has_mounts:
            workspace.covered_agents += redirect.cover(bundled | real_cli.on_path(path), workspace.stubs)
        program = shutil.which(workspace.render(workspace.profile.command[0]), path=path) or ""
        redirect.refuse_if_out_of_reach(program, [one for one in bundled if one not in workspace.covered_agents])

    def look_for_a_refusal(self, output: str, calls: list[Call]) -> None:
        case = self._workspace.case
        if self._may_refuse_unseen and (why := refusals.in_output(refusals.NOT_ALLOWED, output, case, calls)):
            raise Hindered(why)
        if self._fence == "mounts" and (why := refusals.in_output(refusals.ACROSS_MOUNTS, output, case, calls)):
            raise Hindered(why)

    @contextlib.contextmanager
    def blamed_where_it_may_have_refused(self) -> Iterator[None]:
        """For a harness that does not start."""
        try:
            yield
        except Hindered:
            raise
        except CannotJudge as error:
            self.look_for_a_refusal(error.output, [])
            if not self._may_refuse_unseen:
                raise
            raise CannotJudge(f"{error.message} {refusals.MAY_BE_WHY}", error.output) from None

    def _mount(self) -> None:
        options, project = self._means.overlay_options, self._workspace.project
        temp_folders = places.temp_folders() if self._fence == "mounts" else []
        try:
            if temp_folders:
                mounts.make_all_read_only()
                self._mount_points = mounts.points_below(temp_folders)
            wanted = list(temp_folders)
            if project and project.shared:
                wanted.append(Path(project.path))
            if wanted and options is not None:
                self._overlaid = mounts.overlay(wanted, options, self._own + self._mount_points)
            if self._fence == "mounts":
                for folder in (*self._watched_temp_folders, *self._own):
                    mounts.make_writable(folder)
        except OSError as error:
            raise Hindered(f"the sandbox could not be set up: {error.strerror}.") from None
        for folder in self._users_folder:
            mounts.make_read_only(folder)

    @property
    def _users_folder(self) -> list[Path]:
        project = self._workspace.project
        return [Path(project.source)] if project and not self._workspace.scratch.is_relative_to(project.source) else []

    @property
    def _watched_temp_folders(self) -> list[Path]:
        """The fence leaves them open, so only the watch keeps what is in them."""
        if not self._is_watched:
            return []
        return [folder for folder in places.temp_folders() if folder not in self._overlaid]

    def _zones(self) -> Zones:
        zones = {path: Zone.OWN if path.is_dir() else Zone.DEVICE for path in places.devices()}
        zones |= dict.fromkeys(self._overlaid, Zone.OWN)
        zones |= dict.fromkeys(self._watched_temp_folders, Zone.TEMP)
        zones |= dict.fromkeys([*self._mount_points, *self._users_folder], Zone.CLOSED)
        if project := self._workspace.project:
            zones[Path(project.path)] = Zone.OVERLAID_COPY if Path(project.path) in self._overlaid else Zone.COPY
        zones |= dict.fromkeys(self._own, Zone.OWN)
        return {os.fspath(path): zone for path, zone in zones.items()}
