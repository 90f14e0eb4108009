"""`/tasks/:id/transcript`: a task's log, straight from the file that runplan is writing."""

from pathlib import Path

from canary.runplan.core.errors import nearest
from canary.runplan.core.inputs.plan import is_id
from canary.runplan.core.records import phases
from canary.runplan.host.task_logs import logs_of
from canary.runplan.web.http import ApiError


def find_log(run_folder: Path, task_id: str, phase: str | None, name: str | None = None) -> Path:
    """The task's log of this `name`, or its latest in `phase`, or in any phase."""
    declared = list(phases.LOG_PHASES)
    if not is_id(task_id) or (phase and not is_id(phase)):
        raise ApiError(400, "a task id or a phase cannot be a path", phases=declared)
    if phase is not None and phase not in declared:
        raise ApiError(404, f"there is no log phase {phase!r}", nearest(phase, declared), phases=declared)
    logs = logs_of(run_folder, task_id)
    wanted = [log for log in logs if phase in (None, log.phase) and name in (None, log.path.name)]
    if not wanted:
        have = sorted({log.phase for log in logs})
        advice = f"Ask for one that it has: {', '.join(have)}." if have else "Check the id, or wait until it starts."
        raise ApiError(404, f"task {task_id} has no {phase + ' ' if phase else ''}log", advice, phases=declared)
    return wanted[-1].path


def phases_with_logs(run_folder: Path, task_id: str) -> dict[str, object]:
    """`newest` is the phase of the log that grows, if any does."""
    logged = [log.phase for log in logs_of(run_folder, task_id)]
    return {
        "phases": [phase for phase in phases.LOG_PHASES if phase in logged],
        "newest": logged[-1] if logged else None,
    }
