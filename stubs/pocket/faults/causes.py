"""Faults in saying that something failed, and why."""

import sys

from pocket.failure import Failure
from pocket.harness import Event, Harness


class HidesCause(Harness):
    """Says that a call failed, and not why.

    pocket-loop in cause-on-stderr: `cause-never-shown`
    pocket-tasks in cause-in-result: `cause-never-shown`
    """

    def tell_failure(self, name: str, failure: Failure) -> None:
        super().tell_failure(name, Failure(failure.kind, "see its log"))


class PaintsOver(Harness):
    """Shows a failure on a status line, which it clears at once.

    pocket-loop in cause-in-result: `cause-erased`
    pocket-tasks in cause-in-result: `cause-erased`
    """

    def show(self, event: Event) -> None:
        if event.kind == "failure":
            self.write(f"{event.text}\r\x1b[2K")
            event = event._replace(text=event.text.partition(" Error")[0])
        super().show(event)


class NeverFlushes(Harness):
    """Leaves its output in a buffer, which on a pipe is emptied only at the end.

    pocket-loop in cause-in-result: `cause-shown-late`
    pocket-tasks in quarantine-live: `cause-shown-late`
    """

    def write(self, text: str) -> None:
        sys.stdout.write(text)
