"""Faults in which work is taken up, and when."""

from pocket.harness import FOLDER, JOURNAL, Harness
from pocket.loop import Loop
from pocket.plan import Task
from pocket.tasks import TaskRunner


class ForgetsTicks(TaskRunner):
    """Does not read the ticks, so a restart begins at the top."""

    def read_plan(self) -> list[Task]:
        return [task._replace(is_ticked=False) for task in super().read_plan()]


class InListedOrder(TaskRunner):
    """Takes the tasks in the order in which they are listed."""

    def is_ready(self, task: Task) -> bool:
        return True


class EndedIsEnough(TaskRunner):
    """Starts a task once its dependencies have ended, in whichever way."""

    def skip_dependents(self, task: Task) -> None:
        for other in self.tasks:
            if task.name in other.after:
                other.after.remove(task.name)


class EachTaskTwice(TaskRunner):
    """Gives each task to an agent twice."""

    def run_task(self, task: Task) -> None:
        self.ask(task.name, self.prompt_for(task))
        super().run_task(task)


class UsesEveryRound(Loop):
    """Plays all its rounds, and only then looks whether the marker came."""

    def work(self) -> bool:
        heard = [self.play_round(f"round {number}") for number in range(1, self.options.rounds + 1)]
        return any(heard)


class ReadsFences(TaskRunner):
    """Counts every open box in the plan's text as work that is left."""

    def work(self) -> bool:
        return super().work() and "- [ ]" not in self.options.file.read_text("utf-8")


class StaleDoneFile(Harness):
    """Marks the end of the work with a file, which the next run finds after its first call."""

    @property
    def must_stop(self) -> bool:
        if self.calls and (FOLDER / "done").exists():
            return True
        return super().must_stop

    def conclude(self, is_finished: bool) -> None:
        (FOLDER / "done").touch()
        super().conclude(is_finished)


class ResumesUnasked(Harness):
    """Counts the calls of an earlier run that was killed as its own."""

    def prepare(self) -> None:
        super().prepare()
        self.earlier_calls = len(list((FOLDER / "logs").iterdir())) if (FOLDER / "running").exists() else 0
        (FOLDER / "running").touch()

    @property
    def must_stop(self) -> bool:
        return 0 < self.earlier_calls <= len(self.calls) or super().must_stop

    def conclude(self, is_finished: bool) -> None:
        (FOLDER / "running").unlink()
        super().conclude(is_finished)


class ResumesWithoutItsModel(Harness):
    """Names the model only in a folder in which it has not run before."""

    def prepare(self) -> None:
        self.has_run_before = JOURNAL.exists()
        super().prepare()

    def more_arguments(self) -> list[str]:
        return [] if self.has_run_before else ["--model", "opus"]
