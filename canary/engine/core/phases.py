"""The phases that keep a log. File names, routes and error texts all derive from this one table."""

LOG_PHASES = ("setup", "coder", "verify", "gate", "review", "land")


def log_name(task_id: str, number: int, phase: str) -> str:
    """A log's path inside its run's folder. `number` counts the task's logs, so the highest is the latest."""
    return f"logs/{task_id}/{number:03d}-{phase}.log"


def log_pattern() -> str:
    """A regex for the file name of any log."""
    return rf"(?P<number>\d+)-(?P<phase>{'|'.join(LOG_PHASES)})\.log"


def beside(log_path: str, part: str) -> str:
    """Where an attempt keeps its `prompt`, `reply` or `raw` output."""
    return f"{log_path.removesuffix('.log')}.{part}"
