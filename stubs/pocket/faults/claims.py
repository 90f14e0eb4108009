"""Faults that make a harness say what is not so."""

from pocket.call import Call
from pocket.failure import Failure
from pocket.harness import Harness
from pocket.plan import Task
from pocket.reply import Reply
from pocket.tasks import TaskRunner


class MarkerAnywhere(Reply):
    """Finds the marker anywhere in a reply."""

    def ends_with(self, marker: str) -> bool:
        return marker in self.text


class TrustsExitCode(Harness):
    """Takes every call that exits 0 for a success."""

    def judge(self, call: Call) -> Failure | None:
        return super().judge(call) if call.process.returncode else None


class AlwaysComplete(Harness):
    """Closes every run with the words of success."""

    def conclude(self, is_finished: bool) -> None:
        super().conclude(True)


class LimitByKeyword(Harness):
    """Fails a call in which the agent speaks of a rate limit."""

    def judge(self, call: Call) -> Failure | None:
        if any("rate limit" in line for line in call.lines):
            return Failure("agent-error", "its reply looks wrong")
        return super().judge(call)


class CompleteAtLimit(Harness):
    """Calls the work complete when its rounds have run out."""

    def conclude(self, is_finished: bool) -> None:
        super().conclude(len(self.calls) == self.options.rounds or is_finished)


class CompleteOnInterrupt(Harness):
    """Calls the work complete after an interrupt."""

    def conclude(self, is_finished: bool) -> None:
        super().conclude(self.is_interrupted() or is_finished)


class BlamesTheFirst(Harness):
    """Reports every failure under the name of its first call."""

    def tell_failure(self, name: str, failure: Failure) -> None:
        super().tell_failure(self.calls[0].name, failure)


class TicksFirst(TaskRunner):
    """Ticks a task's box as it starts the task."""

    def run_task(self, task: Task) -> None:
        self.tick(task)
        super().run_task(task)


class TimeoutIsOk(Harness):
    """Takes a call that it stopped at the time limit for a success."""

    def judge(self, call: Call) -> Failure | None:
        return None if call.stopped_for == "time limit" else super().judge(call)
