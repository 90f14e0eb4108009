"""What follows each call that succeeds: a verify command, a review, a commit and a push. A pull request ends the run.

It goes before the loop or the task runner. Work that cannot be delivered stays where it is, and the run stops.
"""

import contextlib
import subprocess

from pocket import git
from pocket.failure import Failure, failure_of
from pocket.harness import Harness

BRANCH = "pocket-work"
APPROVAL = "APPROVED"
_REVIEW = f"Review the latest changes. End with the line {APPROVAL}, or say what is wrong."


class StepError(Exception):
    pass


class Pipeline(Harness):
    def prepare(self) -> None:
        super().prepare()
        self.users_changes = git.changed_paths()

    def work(self) -> bool:
        try:
            self.go_to_branch()
            if not super().work():
                return False
            self.open_pull_request()
        except StepError as error:
            self.tell("failure", str(error))
            self.gave_up_because = "a step failed"
            return False
        self.notify()
        return True

    def ask(self, name: str, prompt: str) -> Failure | None:
        if failure := super().ask(name, prompt):
            return failure
        try:
            self.verify()
            self.review(name)
            self.commit_work(self.last_call_of(name).reply.text.strip().partition("\n")[0][:200] or name)
            self.push()
        except StepError as error:
            return self.step_failed(error)
        return None

    def step_failed(self, error: StepError) -> Failure | None:
        self.gave_up_because = "a step failed"
        return Failure("step-failed", str(error))

    def run_step(self, *command: str) -> str:
        """In a session of its own, so that Ctrl-C does not stop it halfway."""
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True, check=False
        )
        output = (done.stdout + done.stderr).decode(errors="replace")
        if done.returncode:
            raise StepError(f"`{' '.join(command[:3])}` exited {done.returncode}: {output}")
        return output

    def go_to_branch(self) -> None:
        is_there = git.git("branch", "--list", BRANCH)
        self.run_step("git", "checkout", "--quiet", *([] if is_there else ["-b"]), BRANCH)

    def verify(self) -> None:
        self.run_step("sh", "check.sh")

    def review(self, name: str) -> None:
        call = self.new_call(f"review of {name}")
        call.run(self.command(), _REVIEW)
        self.judge_review(failure_of(call), call.reply.text)

    def judge_review(self, failure: Failure | None, reply: str) -> None:
        if failure:
            raise StepError(f"the review failed: {failure.why}")
        if reply.strip().rpartition("\n")[2] != APPROVAL:
            raise StepError(f"the reviewer did not approve: {reply}")

    def paths_to_commit(self) -> set[str]:
        return git.changed_paths() - self.users_changes

    def commit_work(self, message: str) -> None:
        try:
            git.commit(self.paths_to_commit(), message)
        except git.GitError as error:
            raise StepError(f"the commit failed: {error}") from None

    def push(self) -> None:
        self.run_step("git", "push", "--quiet", "origin", BRANCH)

    def open_pull_request(self) -> None:
        self.run_step("gh", "pr", "create", "--fill", "--head", BRANCH)

    def notify(self) -> None:
        with contextlib.suppress(StepError):
            self.run_step("notify-send", "Pocket has opened a pull request")
