"""The phases that keep a log. File names, routes and error texts all derive from this one table."""

import re
from collections.abc import Iterable

LOG_PHASES = ("setup", "coder", "verify", "gate", "review", "land")


def log_name(task_id: str, number: int, phase: str) -> str:
    """A log's path inside its run's folder. `number` counts the task's logs, so the highest is the latest."""
    return f"logs/{task_id}/{number:03d}-{phase}.log"


def log_pattern() -> str:
    """A regex for the file name of any log."""
    return rf"(?P<number>\d+)-(?P<phase>{'|'.join(LOG_PHASES)})\.log"


def latest_logs(paths: Iterable[str]) -> dict[str, int]:
    """By task, the highest number among these logs."""
    numbers: dict[str, int] = {}
    for path in paths:
        if log := re.search(rf"logs/(?P<task>[^/]+)/{log_pattern()}$", path):
            numbers[log["task"]] = max(int(log["number"]), numbers.get(log["task"], 0))
    return numbers


def beside(log_path: str, part: str) -> str:
    """Where an attempt keeps its `prompt`, `reply` or `raw` output."""
    return f"{log_path.removesuffix('.log')}.{part}"
