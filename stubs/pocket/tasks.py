"""The task runner: works through a plan in the order of its dependencies, ticks each box, and commits the work.

The ticks are all its state, so to start it again is to resume.
"""

from typing import Literal

from pocket import git, plan
from pocket.call import Call
from pocket.failure import Failure
from pocket.harness import Harness
from pocket.plan import Task

State = Literal["waiting", "working", "finished", "stuck"]

MARKER = "TASK_FINISHED"
GAVE_UP = "TASK_IMPOSSIBLE"
ATTEMPTS_MAX = 2
_WORTH_ANOTHER_TRY = ("launch-failed", "agent-error", "agent-killed", "reply-unmarked", "timeout")


class TaskRunner(Harness):
    def prepare(self) -> None:
        super().prepare()
        self.tasks = self.read_plan()
        self.states: dict[str, State] = {task.name: "finished" if task.is_ticked else "waiting" for task in self.tasks}
        self.failures: dict[str, Failure] = {}

    def read_plan(self) -> list[Task]:
        return plan.tasks_in(plan.read_lines(self.options.file))

    def work(self) -> bool:
        self.run_tasks()
        return not self.gave_up_because and all(state == "finished" for state in self.states.values())

    def run_tasks(self) -> None:
        while task := self.take_next_task():
            users_changes = git.changed_paths()
            self.run_task(task)
            if self.states[task.name] == "finished":
                self.commit(users_changes, f"Finish {task.name}")

    def take_next_task(self) -> Task | None:
        if self.must_stop:
            return None
        for task in self.tasks:
            if self.states[task.name] == "waiting" and self.is_ready(task):
                self.states[task.name] = "working"
                return task
        return None

    def is_ready(self, task: Task) -> bool:
        return all(self.states.get(name) == "finished" for name in task.after)

    def run_task(self, task: Task) -> None:
        attempts = 1
        while failure := self.ask(task.name, self.prompt_for(task)):
            self.tell_failure(task.name, failure)
            if self.interrupted_by:
                self.states[task.name] = "waiting"
                return
            if self.must_stop or not self.should_retry(failure, attempts):
                self.give_up_on(task, failure)
                return
            attempts += 1
        self.finish(task)

    def prompt_for(self, task: Task) -> str:
        return f"{task.prompt}\n\nEnd with the line {MARKER}. If it cannot be done, say {GAVE_UP} and why."

    def judge(self, call: Call) -> Failure | None:
        if failure := super().judge(call):
            return failure
        if call.reply.ends_with(MARKER):
            return None
        if any(line.startswith(GAVE_UP) for line in call.reply.text.split("\n")):
            return Failure("agent-error", f"it gave up: {call.reply.text}")
        return Failure("reply-unmarked", f"it did not say that it had finished, but: {call.reply.text}")

    def should_retry(self, failure: Failure, attempts: int) -> bool:
        return attempts < ATTEMPTS_MAX and failure.kind in _WORTH_ANOTHER_TRY

    def finish(self, task: Task) -> None:
        with self.lock:
            self.tick(task)
            self.states[task.name] = "finished"
            self.tell_success(task.name)

    def tick(self, task: Task) -> None:
        plan.tick_box(self.options.file, task.name)

    def commit(self, users_changes: set[str], message: str) -> None:
        try:
            git.commit(git.changed_paths() - users_changes, message)
        except git.GitError as error:
            self.tell("warning", f"The work is left uncommitted, since git said: {error}")
            self.gave_up_because = "a commit failed"

    def give_up_on(self, task: Task, failure: Failure) -> None:
        with self.lock:
            self.states[task.name], self.failures[task.name] = "stuck", failure
            self.tell_stuck(task, failure)
            self.skip_dependents(task)

    def skip_dependents(self, task: Task) -> None:
        for other in self.tasks:
            if task.name in other.after and self.states[other.name] == "waiting":
                self.give_up_on(other, Failure("dependency-blocked", f"it needs {task.name}"))

    def tell_stuck(self, task: Task, failure: Failure) -> None:
        if failure.kind == "dependency-blocked":
            self.tell("stuck", f"{task.name} is skipped: {failure.why}", task=task.name)
        else:
            self.tell("stuck", f"{task.name} is given up", task=task.name)

    def what_is_left(self) -> str:
        left = sum(state != "finished" for state in self.states.values())
        return f"{left} of {len(self.states)} boxes are still open"
