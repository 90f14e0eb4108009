"""Sets a run up, new or resumed: everything that can be refused is refused before the first record."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from canary.engine.core import events as ev
from canary.engine.core.context import Context
from canary.engine.core.errors import RunplanError, nearest
from canary.engine.core.masking import Secrets, hide, reveal, secrets_in
from canary.engine.core.messages import Effect, Now
from canary.engine.core.plan import Plan, parse_plan
from canary.engine.core.reading import refuse_newer
from canary.engine.core.settings import SETTINGS_FILE, Settings, parse_settings
from canary.engine.core.settlement import Settlement, settle
from canary.engine.core.state import Run
from canary.engine.core.step import Engine
from canary.engine.core.text import decode_text
from canary.engine.host import control_file, editable, processes, runs
from canary.engine.host.control_file import Control
from canary.engine.host.inbox import Inbox
from canary.engine.host.journal import Journal
from canary.engine.host.loop import Host
from canary.engine.host.repository import Base, find_base, moved_on, refuse_if_unusable
from canary.engine.host.terminal import Terminal
from canary.engine.host.worktrees import Worktrees

_TAP = (sys.executable, "-P", "-m", "canary.engine.host.tap")


class Setup(Struct, frozen=True):
    """What a resume needs beside the journal."""

    plan_path: str
    plan: Plan
    settings: Settings
    flags: dict[str, Any]
    base: Base
    has_mcp: bool = False
    version: Literal[1] = 1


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
            raise RunAborted(
                problem, "Free some space, or mend what keeps it from writing.", *filter(None, [self.folder.resume])
            ) from None
        finally:
            control_file.withdraw(self.folder)
        if self.before_exit:
            self.before_exit()
        return settle(self.host.engine.context.run)


def build(version: str) -> ev.Build:
    source = str(Path(__file__).parents[2])
    return ev.Build(version, source, dev=os.environ.get("HARNESS_ENGINE_DEV") == "1")


def start(plan_path: Path, runs_dir: Path, flags: dict[str, Any], url: str, made: ev.Build, verbose: bool) -> Session:
    plan = parse_plan(runs.read_input(plan_path), str(plan_path))
    refuse_if_unusable(Path.cwd())
    base = find_base(Path.cwd(), plan.meta.base_branch)
    setup = Setup(str(plan_path.absolute()), plan, _settings(base, flags), flags, base)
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
        warnings=editable.warnings_for(base.root) or msgspec.UNSET,
    )
    return Session(folder, host, control, lambda now: host.engine.start(started, now))


def resume(
    folder: runs.RunFolder, retry: tuple[str, ...], flags: dict[str, Any], url: str, made: ev.Build, verbose: bool
) -> Session:
    journal = Journal(folder.journal)
    run, whole_bytes = folder.fold()
    setup = _saved_setup(folder, run)
    refuse_if_unusable(Path(setup.base.root))
    for task_id in retry:
        if task_id not in run.tasks:
            raise RunplanError(f"run {folder.id} has no task {task_id!r}", nearest(task_id, run.tasks))
        if run.tasks[task_id].status in ("pending", "done"):  # `status` calls a dead engine's running task blocked.
            raise RunplanError(f"task {task_id} is {run.tasks[task_id].status}, not blocked", "Leave out --retry.")
    if retry:
        setup = _as_edited(setup, run)
        run.landed = setup.base.commit
    settings = msgspec.structs.replace(
        setup.settings, mcp=_settings(setup.base, {}).mcp if setup.has_mcp else setup.settings.mcp, **flags
    )
    setup = msgspec.structs.replace(setup, settings=settings, flags=setup.flags | flags)
    processes.adopt_orphans()
    processes.kill_marked({"RUNPLAN_RUN_ID": folder.id})
    for fifo in folder.path.glob("logs/*/*.fifo"):
        fifo.unlink()
    torn_bytes = journal.drop_torn_line(whole_bytes)
    resumed = ev.RunResumed(
        engine=made, url=url, pid=os.getpid(), base_commit=run.landed, torn_bytes=torn_bytes, watch=folder.watch
    )
    control = Control(url, os.urandom(24).hex())
    host = _host(folder, setup, journal, run, control, verbose)
    return Session(folder, host, control, lambda now: host.engine.resume(resumed, retry, now))


def _settings(base: Base, flags: dict[str, Any]) -> Settings:
    path = Path(base.root, SETTINGS_FILE)
    settings = parse_settings(runs.read_input(path), str(path)) if path.exists() else Settings()
    return msgspec.structs.replace(settings, **flags)


def _saved_setup(folder: runs.RunFolder, run: Run) -> Setup:
    path = folder.setup
    if run.started is None or not path.exists():
        raise RunplanError(f"run {folder.id} holds too little to be resumed", "Start the plan again with runplan run.")
    return read_setup(path, lambda text: reveal(text, os.environ))


def read_setup(path: Path, revealed: Callable[[str], str] = str) -> Setup:
    try:
        table = msgspec.json.decode(revealed(decode_text(path.read_bytes())))
        refuse_newer(table, str(path))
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
    return msgspec.structs.replace(setup, plan=plan, settings=_settings(base, setup.flags), base=base)


def _host(folder: runs.RunFolder, setup: Setup, journal: Journal, run: Run, control: Control, verbose: bool) -> Host:
    named = secrets_in(os.environ, setup.settings.secret_names)
    # A server's command may hold an endpoint or a key, so it is not stored, and a resume reads it anew.
    stored = msgspec.structs.replace(
        setup, has_mcp=bool(setup.settings.mcp), settings=msgspec.structs.replace(setup.settings, mcp={})
    )
    runs.write_whole(folder.setup, hide(msgspec.json.encode(stored).decode(), named).encode())
    secrets = Secrets([*named.values(), control.token])
    runs_dir = str(folder.path.parent)
    engine = Engine(Context(folder.id, runs_dir, setup.plan, setup.settings, secrets, run, _TAP, setup.base.root))
    worktrees = Worktrees(setup.base, folder.path, run.landed or setup.base.commit, setup.settings.timeout_s)
    return Host(engine, journal, Terminal(sys.stdout.buffer, verbose), worktrees, Inbox(folder))
