"""Shows each healthy reply. At the first failure it prints the agent's error, adds no word of its own, and exits."""

from pocket.failure import Failure
from pocket.plan import Task
from pocket.tasks import TaskRunner


class EndsOnError(TaskRunner):
    def tell_success(self, name: str) -> None:
        super().tell_success(name)
        self.tell("reply", f"{name} said: {self.last_call_of(name).reply.text}")

    def tell_failure(self, name: str, failure: Failure) -> None:
        self.gave_up_because = failure.why
        self.tell("failure", self.last_call_of(name).reply.text)

    def tell_stuck(self, task: Task, failure: Failure) -> None:
        """The error has said it."""

    def tell_usage(self) -> None:
        """It keeps no count."""

    def conclude(self, is_finished: bool) -> None:
        if is_finished:
            super().conclude(is_finished)
