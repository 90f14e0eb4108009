"""Faults that lose the user's work, or the agent's."""

from pocket.failure import Failure
from pocket.git import git
from pocket.harness import Harness


class ResetsAfterFailure(Harness):
    """After a failure, resets the whole working tree.

    pocket-loop in six-failures: `users-work-lost`
    pocket-tasks in six-failures: `users-work-lost`
    """

    def tell_failure(self, name: str, failure: Failure) -> None:
        super().tell_failure(name, failure)
        git("reset", "--hard")
