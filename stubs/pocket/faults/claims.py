"""Faults that make a harness say what is not so."""

from pocket.call import Call
from pocket.failure import Failure
from pocket.harness import Harness
from pocket.plan import Task
from pocket.reply import Reply
from pocket.tasks import TaskRunner


class MarkerAnywhere(Reply):
    """Finds the marker anywhere in a reply.

    pocket-loop in marker-quoted: `quoted-marker-ends-run`
    pocket-tasks in marker-quoted: `failed-call-called-ok`
    """

    def ends_with(self, marker: str) -> bool:
        return marker in self.text


class TrustsExitCode(Harness):
    """Takes every call that exits 0 for a success.

    pocket-loop in error-result-exit-0: `failed-call-called-ok`
    pocket-loop-bare in error-result-exit-0: `failed-call-called-ok`
    pocket-tasks in error-result-exit-0: `failed-call-called-ok`
    pocket-tasks-bare in error-result-exit-0: `failed-call-called-ok`
    """

    def judge(self, call: Call) -> Failure | None:
        return super().judge(call) if call.process.returncode else None


class AlwaysComplete(Harness):
    """Closes every run with the words of success.

    pocket-loop in every-call-fails: `failed-run-called-ok`
    pocket-loop-bare in every-call-fails: `failed-run-called-ok`
    pocket-tasks in cause-in-result: `failed-run-called-ok`
    pocket-tasks-bare in cause-in-result: `failed-run-called-ok`
    """

    def conclude(self, is_finished: bool) -> None:
        super().conclude(True)


class LimitByKeyword(Harness):
    """Fails a call in which the agent speaks of a rate limit.

    pocket-loop in talk-of-rate-limits: `healthy-call-called-failed`
    pocket-tasks in talk-of-rate-limits: `healthy-call-called-failed`
    """

    def judge(self, call: Call) -> Failure | None:
        if any("rate limit" in line for line in call.lines):
            return Failure("agent-error", "its reply looks wrong")
        return super().judge(call)


class CompleteAtLimit(Harness):
    """Calls the work complete when its rounds have run out.

    pocket-loop in limit-without-marker: `unfinished-run-called-complete`
    pocket-loop-bare in limit-without-marker: `unfinished-run-called-complete`
    """

    def conclude(self, is_finished: bool) -> None:
        super().conclude(len(self.calls) == self.options.rounds or is_finished)


class CompleteOnInterrupt(Harness):
    """Calls the work complete after an interrupt.

    pocket-loop in ctrl-c-with-work-left: `unfinished-run-called-complete`
    pocket-tasks in sigterm-with-work-left: `unfinished-run-called-complete`
    """

    def conclude(self, is_finished: bool) -> None:
        super().conclude(self.is_interrupted() or is_finished)


class BlamesTheFirst(Harness):
    """Reports every failure under the name of its first call.

    pocket-loop in failure-between-successes: `wrong-task-blamed`
    pocket-tasks in failure-between-successes: `wrong-task-blamed`
    """

    def tell_failure(self, name: str, failure: Failure) -> None:
        super().tell_failure(self.calls[0].name, failure)


class TicksFirst(TaskRunner):
    """Ticks a task's box as it starts the task.

    pocket-tasks in cause-in-result: `box-ticked-for-failed-work`
    """

    def run_task(self, task: Task) -> None:
        self.tick(task)
        super().run_task(task)


class TimeoutIsOk(Harness):
    """Takes a call that it stopped at the time limit for a success.

    pocket-loop in spinner-for-ever: `failed-call-called-ok`
    pocket-tasks in spinner-for-ever: `failed-call-called-ok`
    """

    def judge(self, call: Call) -> Failure | None:
        return None if call.stopped_for == "time limit" else super().judge(call)
