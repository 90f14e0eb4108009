"""A block of three lines for each task that is stuck: why, where its log is, and how that log ends."""

from pathlib import Path

from pocket.failure import Failure
from pocket.plan import Task
from pocket.tasks import TaskRunner

_TAIL_CHARS = 150


class Block(TaskRunner):
    def tell_stuck(self, task: Task, failure: Failure) -> None:
        self.tell("stuck", self.headline(task, failure), task=task.name)
        if failure.kind != "dependency-blocked":
            self.tell("log", f"  see {self.log_of(task)}", task=task.name)
            self.tell("tail", f"  which ends: {self.tail_of(task)}", task=task.name)

    def headline(self, task: Task, failure: Failure) -> str:
        return f"task {task.name} blocked: {failure.kind} ({failure.why})"

    def log_of(self, task: Task) -> Path:
        return self.last_call_of(task.name).log

    def tail_of(self, task: Task) -> str:
        lines = self.last_call_of(task.name).lines
        last = lines[-1] if lines else ""
        return last if len(last) <= _TAIL_CHARS else f"...{last[-_TAIL_CHARS:]}"
