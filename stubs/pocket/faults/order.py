"""Faults in which work is taken up, and when."""

from pocket.plan import Task
from pocket.tasks import TaskRunner


class ForgetsTicks(TaskRunner):
    """Does not read the ticks, so a restart begins at the top.

    pocket-tasks-full in torn-journal: `restart-takes-wrong-tasks`
    """

    def read_plan(self) -> list[Task]:
        return [task._replace(is_ticked=False) for task in super().read_plan()]
