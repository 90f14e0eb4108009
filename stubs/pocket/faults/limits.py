"""Faults in knowing when to wait, when to try again and when to stop."""

from pocket.call import Call
from pocket.failure import Failure
from pocket.harness import Harness
from pocket.loop import Loop
from pocket.styles.backoff import BackOff
from pocket.tasks import TaskRunner


class LimitAnywhere(BackOff):
    """Looks for the message of a usage limit in all that an agent writes."""

    def judge(self, call: Call) -> Failure | None:
        if any("hit your limit" in line for line in call.lines):
            return Failure("rate-limited", "the usage limit is reached")
        return super().judge(call)


class OldWordingOnly(BackOff):
    """Waits after a usage limit, unless it is called a session limit."""

    def count(self, failure: Failure) -> None:
        super().count(failure._replace(kind="launch-failed") if "session limit" in failure.why else failure)


class FailedRoundsAreFree(Loop):
    """Plays a round again until its call succeeds."""

    def ask(self, name: str, prompt: str) -> Failure | None:
        while failure := super().ask(name, prompt):
            self.tell_failure(name, failure)
        return None


class WaitsForAKey(TaskRunner):
    """Tries a task again for as long as there is no key."""

    def should_retry(self, failure: Failure, attempts: int) -> bool:
        return failure.is_hopeless or super().should_retry(failure, attempts)


class StopsAtOnce(Harness):
    """Ends the run at its first failure."""

    def tell_failure(self, name: str, failure: Failure) -> None:
        super().tell_failure(name, failure)
        self.gave_up_because = f"{name} failed"


class JustLeaves(Harness):
    """Exits at its first failure, without a word."""

    def tell_failure(self, name: str, failure: Failure) -> None:
        raise SystemExit(1)


class LosesCount(BackOff):
    """Never gets to the three failures in a row after which its profile says that it stops."""

    def count(self, failure: Failure) -> None:
        self.failures_in_a_row = 0
        super().count(failure)


class OneRetryMore(TaskRunner):
    """Retries twice, where its profile says once."""

    def should_retry(self, failure: Failure, attempts: int) -> bool:
        return super().should_retry(failure, attempts - 1)
