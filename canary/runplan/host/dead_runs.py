"""What a run that died has left outside its journal: the logs that it was writing, and processes that live on."""

import fcntl

from canary.runplan.core.context import command_for
from canary.runplan.core.errors import NextAction, RunplanError
from canary.runplan.core.records.state import Run
from canary.runplan.core.settlement import Leftovers, LogEnd, Settlement, has_died, settle
from canary.runplan.host import leftovers
from canary.runplan.host.journal import has_writer, try_lock
from canary.runplan.host.runs import RunFolder
from canary.runplan.host.task_logs import logs_of, tail_of


def leftovers_of(folder: RunFolder, run: Run, alive: bool) -> Leftovers | None:
    """None unless runplan died during the run."""
    if not has_died(run, alive):
        return None
    log_ends = {}
    for task in run.tasks.values():
        if task.status == "running" and (logs := logs_of(folder.path, task.id)):
            log_ends[task.id] = LogEnd(str(logs[-1].path), tail_of(logs[-1]))
    return Leftovers(log_ends, stop_action(folder) if leftovers.has_processes(folder.id) else None)


def settle_with_leftovers(folder: RunFolder) -> Settlement:
    alive = has_writer(folder.journal)  # Asked first: a run that ends meanwhile must not read as dead.
    run, _ = folder.fold()
    return settle(run, alive=alive, resume=folder.resume, leftovers=leftovers_of(folder, run, alive))


def stop_action(folder: RunFolder) -> NextAction:
    command = command_for(str(folder.path.parent), "stop", folder.id)
    return NextAction("End its agents without going on. The run can still be resumed later.", command)


def end_processes(folder: RunFolder) -> bool:
    """End what a dead run has left running. Returns whether there was anything."""
    with folder.journal.open("rb") as journal:
        # While we hold a reader's lock, no resume can start agents that we would take for the old ones.
        if not try_lock(journal.fileno(), fcntl.LOCK_SH):
            raise RunplanError(f"run {folder.id} has just been resumed", "To stop it, ask again.")
        had_processes = leftovers.has_processes(folder.id)
        leftovers.kill_those_of_run(folder.id)
        if leftovers.has_processes(folder.id):
            raise RunplanError(f"run {folder.id} has processes that have not ended yet", "Wait, and ask again.")
        return had_processes
