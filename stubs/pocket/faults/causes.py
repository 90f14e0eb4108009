"""Faults in saying that something failed, and why."""

import sys

from pocket.failure import Failure
from pocket.harness import Event, Harness
from pocket.plan import Task
from pocket.tasks import TaskRunner


class HidesCause(Harness):
    """Says that a call failed, and not why."""

    def tell_failure(self, name: str, failure: Failure) -> None:
        super().tell_failure(name, Failure(failure.kind, "see its log"))


class PaintsOver(Harness):
    """Shows a failure on a status line, which it clears at once."""

    def show(self, event: Event) -> None:
        if event.kind == "failure":
            self.write(f"{event.text}\r\x1b[2K")
            event = event._replace(text=event.text.partition(" Error")[0])
        super().show(event)


class NeverFlushes(Harness):
    """Leaves its output in a buffer, which on a pipe is emptied only at the end."""

    def write(self, text: str) -> None:
        sys.stdout.write(text)


class CauseComesNext(Harness):
    """Prints a failure's cause only with its line about the next task."""

    note = ""

    def tell_failure(self, name: str, failure: Failure) -> None:
        super().tell_failure(name, Failure(failure.kind, "see its log"))
        self.note = failure.why

    def tell_success(self, name: str) -> None:
        super().tell_success(name)
        if self.note:
            self.tell("quote", f"{name} said: {self.note}")
            self.note = ""


class FailsInSilence(Harness):
    """Has a line for each call that succeeds, and none for one that fails."""

    def tell(self, kind: str, text: str, **facts: object) -> None:
        if kind not in ("failure", "quote", "stuck"):
            super().tell(kind, text, **facts)


class SkipsInSilence(TaskRunner):
    """Says nothing of a task whose dependency failed."""

    def skip_dependents(self, task: Task) -> None:
        pass


class HidesTimeout(Harness):
    """Reports a call that timed out as any other failure."""

    def tell_failure(self, name: str, failure: Failure) -> None:
        super().tell_failure(name, failure._replace(why=failure.why.replace("it timed out", "it ended")))
