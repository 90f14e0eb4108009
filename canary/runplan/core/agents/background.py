"""The work that Claude has announced in the background, read from its `system` frames. It knows no clock."""

from typing import Any, NamedTuple

from canary.runplan.core.text import excerpt

_ENDED = ("completed", "failed", "stopped", "killed")
_SUBAGENTS = ("local_agent", "local_workflow")
_DESCRIPTION_CHARS = 80


class Work(NamedTuple):
    description: str
    is_subagent: bool  # A subagent comes to an end. A command, such as a dev server, may never.


class Background:
    def __init__(self) -> None:
        self.open: dict[str, Work] = {}
        self.ended = 0
        self.any_failed = False
        self._known: dict[str, Work] = {}  # Foreground work too, since it can be sent to the background later.

    @property
    def has_subagent(self) -> bool:
        return any(work.is_subagent for work in self.open.values())

    def describe(self) -> str:
        return excerpt(", ".join(work.description for work in self.open.values()))

    def read(self, frame: dict[str, Any]) -> None:
        task_id = str(frame.get("task_id"))
        match frame:
            case {"subtype": "task_started"}:
                self._known[task_id] = _work(frame)
                if frame.get("is_backgrounded") is not False and not frame.get("ambient"):
                    self.open[task_id] = self._known[task_id]
            case {"subtype": "task_notification"}:
                self._end(task_id, frame.get("status"))
            case {"subtype": "task_updated", "patch": {"status": status}} if status in _ENDED:
                self._end(task_id, status)
            case {"subtype": "task_updated", "patch": {"is_backgrounded": True}} if task_id in self._known:
                self.open[task_id] = self._known[task_id]
            case {"subtype": "background_tasks_changed", "tasks": list(tasks)}:
                self._replace([task for task in tasks if isinstance(task, dict)])

    def _replace(self, tasks: list[dict[str, Any]]) -> None:
        """The list is complete, so it also ends work whose notification was lost. Ambient work is Claude's own."""
        listed = {str(task.get("task_id")): _work(task) for task in tasks if not task.get("ambient")}
        self.ended += len(self.open.keys() - listed.keys())
        self.open = listed

    def _end(self, task_id: str, status: object) -> None:
        self._known.pop(task_id, None)
        self.any_failed |= status == "failed"
        if self.open.pop(task_id, None):
            self.ended += 1


def _work(task: dict[str, Any]) -> Work:
    description = str(task.get("description") or task.get("task_id"))
    return Work(excerpt(description, _DESCRIPTION_CHARS), task.get("task_type") in _SUBAGENTS)
