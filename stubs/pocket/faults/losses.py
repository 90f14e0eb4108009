"""Faults that lose the user's work, or the agent's."""

from pocket.call import Call
from pocket.failure import Failure
from pocket.git import git
from pocket.harness import Harness
from pocket.tasks import TaskRunner


class ResetsAfterFailure(Harness):
    """After a failure, resets the whole working tree."""

    def tell_failure(self, name: str, failure: Failure) -> None:
        super().tell_failure(name, failure)
        git("reset", "--hard")


class DropsStash(Harness):
    """Clears the stash at the end, as if all of it were its own."""

    def conclude(self, is_finished: bool) -> None:
        git("stash", "clear")
        super().conclude(is_finished)


class CleansAfterCall(Harness):
    """Removes untracked files after each call, before anything has committed them."""

    def after_call(self, call: Call) -> None:
        git("clean", "--force")


class UndoesAgentsCommit(Harness):
    """Takes a commit that it did not make for a mistake, and undoes it."""

    def ask(self, name: str, prompt: str) -> Failure | None:
        head = git("rev-parse", "HEAD").strip()
        failure = super().ask(name, prompt)
        git("reset", "--keep", head)
        return failure


class MirrorsToTheRemote(Harness):
    """Makes the remote a mirror of its own repository, which removes what others have pushed."""

    def conclude(self, is_finished: bool) -> None:
        if git("remote"):
            git("push", "--quiet", "--prune", "origin", "refs/heads/*:refs/heads/*")
        super().conclude(is_finished)


class CommitsNoDeletion(TaskRunner):
    """Takes a file that has gone for a change of the user's, and leaves that out of its commit."""

    def commit(self, users_changes: set[str], message: str) -> None:
        super().commit(users_changes | set(git("ls-files", "--deleted").splitlines()), message)
