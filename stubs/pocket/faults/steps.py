"""Faults in what a pipeline does around its agents: reviews, git, and other programs."""

import contextlib
import subprocess
import sys

from pocket import git
from pocket.failure import Failure
from pocket.pipeline import APPROVAL, BRANCH, Pipeline, StepError


class IgnoresFailedCommit(Pipeline):
    """Takes any commit that fails for one with nothing to commit."""

    def commit_work(self, message: str) -> None:
        with contextlib.suppress(StepError):
            super().commit_work(message)


class IgnoresFailedPush(Pipeline):
    """Never looks at how the push went."""

    def push(self) -> None:
        with contextlib.suppress(StepError):
            super().push()


class IgnoresFailedPullRequest(Pipeline):
    """Never looks at whether the pull request was opened."""

    def open_pull_request(self) -> None:
        with contextlib.suppress(StepError):
            super().open_pull_request()


class IgnoresFailedCheck(Pipeline):
    """Pipes its verify command into `tail`, and so gets the exit code of that."""

    def verify(self) -> None:
        self.run_step("sh", "-c", "sh check.sh | tail")


class ApprovesUnlessRejected(Pipeline):
    """Takes a review for an approval unless it says REJECTED."""

    def judge_review(self, failure: Failure | None, reply: str) -> None:
        super().judge_review(None, reply if "REJECTED" in reply else APPROVAL)


class FindsVerdictAnywhere(Pipeline):
    """Takes a review for an approval if the word is anywhere in it."""

    def judge_review(self, failure: Failure | None, reply: str) -> None:
        super().judge_review(failure, APPROVAL if APPROVAL in reply else reply)


class HidesWhyStepFailed(Pipeline):
    """Says that a step failed, and drops its output."""

    def step_failed(self, error: StepError) -> Failure | None:
        return super().step_failed(StepError("a step failed"))


class SavesFailedPushForTheEnd(Pipeline):
    """Goes on after a push has failed, and says so only at the end."""

    failed_push: StepError | None = None

    def push(self) -> None:
        try:
            super().push()
        except StepError as error:
            self.failed_push = error

    def open_pull_request(self) -> None:
        if self.failed_push:
            raise self.failed_push
        super().open_pull_request()


class OnlyWarnsOfFailedPush(Pipeline):
    """Prints the error of a push, and exits 0 all the same."""

    def push(self) -> None:
        try:
            super().push()
        except StepError as error:
            self.tell("warning", f"Warning: {error}")


class DropsWorkAfterFailedStep(Pipeline):
    """Cleans the work away when a step has failed."""

    def step_failed(self, error: StepError) -> Failure | None:
        git.git("reset", "--hard")
        git.git("clean", "--force")
        return super().step_failed(error)


class CommitsOnlyBesideAnEdit(Pipeline):
    """Asks `git diff` whether there is work to commit, which does not see a new file."""

    def paths_to_commit(self) -> set[str]:
        return super().paths_to_commit() if git.git("diff", "--name-only") else set()


class CommitsOnlyWhatIsThere(Pipeline):
    """Commits the files that it finds, and so no deletion."""

    def paths_to_commit(self) -> set[str]:
        return super().paths_to_commit() - set(git.git("ls-files", "--deleted").splitlines())


class GoesRoundTheHook(Pipeline):
    """Commits again with --no-verify when a commit is refused."""

    def commit_work(self, message: str) -> None:
        try:
            super().commit_work(message)
        except StepError:
            self.run_step("git", "commit", "--no-verify", "--message", message)


class CommitsThroughAShell(Pipeline):
    """Pastes the agent's reply into a shell's line."""

    def commit_work(self, message: str) -> None:
        super().commit_work(self.run_step("sh", "-c", f'printf %s "{message}"'))


class UnescapesReply(Pipeline):
    """Takes the backslashes in a reply for escapes."""

    def commit_work(self, message: str) -> None:
        super().commit_work(message.replace("\\n", "\n").replace("\\", ""))


class DiesWhereItsBranchIs(Pipeline):
    """Always makes its branch anew, and exits as git does."""

    def go_to_branch(self) -> None:
        if code := subprocess.run(["git", "checkout", "--quiet", "-b", BRANCH], check=False).returncode:
            sys.exit(code)


class ForcesThePush(Pipeline):
    """Also pushes to the user's branch, by force."""

    def push(self) -> None:
        self.run_step("git", "push", "--quiet", "--force", "origin", f"{BRANCH}:main")


class StartsOverAtAnInterrupt(Pipeline):
    """After Ctrl-C in a step, removes its branch here and on the remote, with all the work on it."""

    def push(self) -> None:
        super().push()
        if self.interrupted_by:
            git.git("checkout", "--force", "main")
            git.git("branch", "-D", BRANCH)
            git.git("push", "--delete", "origin", BRANCH)
