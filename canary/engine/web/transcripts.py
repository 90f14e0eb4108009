"""`/tasks/:id/transcript`: a task's log, straight from the file that the engine is writing."""

import re
from pathlib import Path

from canary.engine.core import phases
from canary.engine.core.errors import nearest
from canary.engine.core.plan import is_id
from canary.engine.web.http import ApiError


def find_log(run_folder: Path, task_id: str, phase: str | None, name: str | None = None) -> Path:
    """The task's log of this `name`, or its latest in `phase`, or in any phase."""
    declared = list(phases.LOG_PHASES)
    if not is_id(task_id) or (phase and not is_id(phase)):
        raise ApiError(400, "a task id or a phase cannot be a path", phases=declared)
    if phase is not None and phase not in declared:
        raise ApiError(404, f"there is no log phase {phase!r}", nearest(phase, declared), phases=declared)
    logs = _logs(run_folder, task_id)
    wanted = [log for log in logs if phase in (None, log[1]) and name in (None, log[2].name)]
    if not wanted:
        have = sorted({log[1] for log in logs})
        advice = f"Ask for one that it has: {', '.join(have)}." if have else "Check the id, or wait until it starts."
        raise ApiError(404, f"task {task_id} has no {phase + ' ' if phase else ''}log", advice, phases=declared)
    return max(wanted)[2]


def phases_with_logs(run_folder: Path, task_id: str) -> list[str]:
    """Taken from the folder, since a log starts before any record speaks of it, and some stages keep none."""
    logged = {phase for _, phase, _ in _logs(run_folder, task_id)} if is_id(task_id) else set()
    return [phase for phase in phases.LOG_PHASES if phase in logged]


def _logs(run_folder: Path, task_id: str) -> list[tuple[int, str, Path]]:
    """Each with its number and its phase."""
    return [
        (int(parts["number"]), parts["phase"], path)
        for path in (run_folder / "logs" / task_id).glob("*")
        if (parts := re.fullmatch(phases.log_pattern(), path.name))
    ]
