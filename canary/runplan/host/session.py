"""Sets a run up, new or resumed: everything that can be refused is refused before the first record."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Final, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from canary.runplan.core.context import Context
from canary.runplan.core.errors import RunplanError, nearest
from canary.runplan.core.inputs.plan import Plan, parse_plan
from canary.runplan.core.inputs.reading import refuse_newer
from canary.runplan.core.inputs.settings import Settings
from canary.runplan.core.messages import Effect, Now
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.masking import Secrets, hide, reveal, secrets_in
from canary.runplan.core.records.phases import latest_logs
from canary.runplan.core.records.state import Run
from canary.runplan.core.settlement import Settlement, settle
from canary.runplan.core.step import Core
from canary.runplan.core.text import decode_text
from canary.runplan.host import control_file, env_files, leftovers, runs
from canary.runplan.host.control_file import Control
from canary.runplan.host.git import folders, old_worktrees, taken_by_hand
from canary.runplan.host.git.base import Base, find_base, moved_on, refuse_if_unusable
from canary.runplan.host.git.clone import Clones
from canary.runplan.host.git.command import Git, GitError
from canary.runplan.host.git.landing.merge_or_move import undo_what_a_dead_run_left
from canary.runplan.host.git.repository import Repository, end_git_of
from canary.runplan.host.git.worker import GitWorker
from canary.runplan.host.inbox import Inbox
from canary.runplan.host.journal import Journal
from canary.runplan.host.loop import Host
from canary.runplan.host.settings_file import read_settings, refuse_unread_settings, warnings_of_settings_beside
from canary.runplan.host.terminal import Terminal

_SETUP_VERSION: Final = 2
_TAP = (sys.executable, "-P", "-m", "canary.runplan.host.tap")


class Setup(Struct, frozen=True):
    """What a resume needs beside the journal."""

    plan_path: str
    plan: Plan
    settings: Settings
    flags: dict[str, Any]
    base: Base
    has_mcp: bool = False
    clones: str | None = None  # The folder of the tasks' clones.
    version: Literal[1, 2] = _SETUP_VERSION


class RunAborted(RunplanError):
    """The run began, and could not go on."""


class Session(Struct):
    folder: runs.RunFolder
    host: Host
    control: Control
    begin: Callable[[Now], list[Effect]]
    before_exit: Callable[[], None] | None = None

    def run(self) -> Settlement:
        try:
            control_file.publish(self.folder, self.control)
            self.host.run(self.begin)
        except OSError as error:
            problem = f"run {self.folder.id} stopped, with all its agents: {error.filename}: {error.strerror}"
            mend = "Free some space, or mend what keeps it from writing."
            raise RunAborted(problem, mend, *filter(None, [self.folder.resume])) from None
        finally:
            control_file.withdraw(self.folder)
        if self.before_exit:
            self.before_exit()
        return settle(self.host.core.context.run)


def build(version: str) -> ev.Build:
    source = str(Path(__file__).parents[2])
    return ev.Build(version, source, dev=os.environ.get("HARNESS_ENGINE_DEV") == "1")


@contextlib.contextmanager
def _refusing_what_fails() -> Iterator[None]:
    try:
        yield
    except (GitError, OSError) as error:
        raise RunplanError(f"cannot start: {error}", "Free some space, or mend what it complains of.") from None


@_refusing_what_fails()
def start(plan_path: Path, runs_dir: Path, flags: dict[str, Any], url: str, made: ev.Build, verbose: bool) -> Session:
    plan = parse_plan(runs.read_input(plan_path), str(plan_path))
    refuse_if_unusable(Path.cwd())
    base = find_base(Path.cwd(), plan.meta.base_branch)
    refuse_unread_settings(Path(base.root), Path.cwd(), plan_path)
    warnings = undo_what_a_dead_run_left(Repository(base, "new"))
    warnings += warnings_of_settings_beside(plan_path, Path(base.root))
    setup = Setup(str(plan_path.absolute()), plan, read_settings(base.root, flags), flags, base)
    folder = runs.create(runs_dir)
    control = Control(url, os.urandom(24).hex())
    host = _host(folder, setup, Journal(folder.journal), Run(), control, verbose)
    started = ev.RunStarted(
        engine=made,
        plan=setup.plan_path,
        tasks=[task.id for task in plan.tasks],
        base_branch=base.name,
        base_commit=base.commit,
        url=url,
        pid=os.getpid(),
        stall_ms=round(setup.settings.stall_s * 1000),
        live_window=setup.settings.live_window,
        watch=folder.watch,
        warnings=warnings or msgspec.UNSET,
    )
    return Session(folder, host, control, lambda now: host.core.start(started, now))


@_refusing_what_fails()
def resume(
    folder: runs.RunFolder, retry: tuple[str, ...], flags: dict[str, Any], url: str, made: ev.Build, verbose: bool
) -> Session:
    journal = Journal(folder.journal)
    run, whole_bytes = folder.fold()
    if run.started is None or not folder.setup.exists():
        raise RunplanError(f"run {folder.id} holds too little to be resumed", "Start the plan again with runplan run.")
    setup = read_setup(folder.setup, lambda text: reveal(text, os.environ))
    refuse_if_unusable(Path(setup.base.root))
    _refuse_unless_blocked(retry, run, folder.id)
    leftovers.kill_those_of_run(folder.id)
    end_git_of(folder.id)
    repository = Repository(setup.base, folder.id)
    warnings = undo_what_a_dead_run_left(repository)
    if retry:
        setup = _as_edited(setup, run)
        run.landed = setup.base.commit
    mcp = read_settings(setup.base.root, {}).mcp if setup.has_mcp else setup.settings.mcp
    setup = replace(setup, settings=replace(setup.settings, mcp=mcp, **flags), flags=setup.flags | flags)
    for fifo in folder.path.glob("logs/*/*.fifo"):
        fifo.unlink()
    torn_bytes = journal.drop_torn_line(whole_bytes)
    resumed = ev.RunResumed(
        engine=made,
        url=url,
        pid=os.getpid(),
        base_commit=run.landed,
        torn_bytes=torn_bytes,
        watch=folder.watch,
        warnings=warnings or msgspec.UNSET,
    )
    control = Control(url, os.urandom(24).hex())
    host = _host(folder, setup, journal, run, control, verbose)
    merged = [one for one in retry if taken_by_hand.has_work_of(repository.git, setup.base.commit, run.tasks[one])]
    return Session(folder, host, control, lambda now: host.core.resume(resumed, retry, now, merged))


def _refuse_unless_blocked(retry: tuple[str, ...], run: Run, run_id: str) -> None:
    for task_id in retry:
        if task_id not in run.tasks:
            raise RunplanError(f"run {run_id} has no task {task_id!r}", nearest(task_id, run.tasks))
        if run.tasks[task_id].status in ("pending", "done"):  # `status` calls a dead run's running task blocked.
            raise RunplanError(f"task {task_id} is {run.tasks[task_id].status}, not blocked", "Leave out --retry.")


def read_setup(path: Path, revealed: Callable[[str], str] = str) -> Setup:
    try:
        table = msgspec.json.decode(revealed(decode_text(path.read_bytes())))
        refuse_newer(table, str(path), _SETUP_VERSION)
        return msgspec.convert(table, Setup)
    except (OSError, ValueError, RecursionError) as error:
        raise RunplanError(f"{path}: {error}", "Restore the file, or start the plan again.") from None


def _as_edited(setup: Setup, run: Run) -> Setup:
    """A person who asks for a retry has mended the plan, the settings or the code. A plain resume reads none."""
    path = Path(setup.plan_path)
    plan = parse_plan(runs.read_input(path), str(path)) if path.is_file() else setup.plan
    if {task.id for task in plan.tasks} != {task.id for task in setup.plan.tasks}:
        raise RunplanError(f"{path}: the plan no longer has this run's tasks", "Start it anew with runplan run.")
    base = moved_on(setup.base, run.landed or setup.base.commit)
    refuse_unread_settings(Path(base.root), Path.cwd(), path)
    return replace(setup, plan=plan, settings=read_settings(base.root, setup.flags), base=base)


def _host(folder: runs.RunFolder, setup: Setup, journal: Journal, run: Run, control: Control, verbose: bool) -> Host:
    root = Path(setup.base.root)
    if setup.clones is None or not Path(setup.clones).is_dir():
        setup = replace(setup, clones=str(folders.choose_for_clones(folder.id, root)))
    named = secrets_in(os.environ, setup.settings.secret_names)
    # A server's command may hold an endpoint or a key, so it is not stored, and a resume reads it anew.
    without_mcp = replace(setup.settings, mcp={})
    stored = replace(setup, has_mcp=bool(setup.settings.mcp), settings=without_mcp, version=_SETUP_VERSION)
    runs.write_whole(folder.setup, hide(msgspec.json.encode(stored).decode(), named).encode())
    secrets = Secrets([*named.values(), control.token])
    logs = latest_logs(map(str, folder.path.glob("logs/*/*.log")))
    context = Context(
        folder.id, str(folder.path.parent), setup.plan, setup.settings, secrets, run, _TAP, str(root), logs
    )
    clones = Clones(Repository(setup.base, folder.id, setup.settings.timeout_s), Path(setup.clones or ""))
    context.learn_secrets(env_files.variables_at_top_of(root))
    if setup.settings.setup:
        context.learn_secrets(_variables_in_untracked_files(clones.repository.git))
    old_worktrees.migrate(run, folder.path, clones)
    git = GitWorker(clones, run.landed or setup.base.commit, folder.path)
    return Host(Core(context), journal, Terminal(sys.stdout.buffer, verbose), git, Inbox(folder))


def _variables_in_untracked_files(git: Git) -> list[tuple[str, str]]:
    """`setup` may copy a file from any folder, and print it before we have seen what it made."""
    others = git.untracked()
    variables = env_files.variables_in(git.cwd, others)
    for name in others:
        if name.endswith("/"):
            variables += env_files.variables_at_top_of(git.cwd / name)
    return variables
