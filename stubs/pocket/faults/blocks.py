"""Faults in the failure block."""

from pathlib import Path

from pocket.extras.block import Block
from pocket.failure import Failure
from pocket.plan import Task


class NoBlock(Block):
    """Says that a task is given up, and prints no block."""

    def headline(self, task: Task, failure: Failure) -> str:
        return f"{task.name} is given up"


class BlocksAtEnd(Block):
    """Keeps the blocks until all tasks have had their turn."""

    def tell_stuck(self, task: Task, failure: Failure) -> None:
        pass

    def run_tasks(self) -> None:
        super().run_tasks()
        for task in self.tasks:
            if task.name in self.failures:
                super().tell_stuck(task, self.failures[task.name])


class BlockTwice(Block):
    """Prints each block twice."""

    def tell_stuck(self, task: Task, failure: Failure) -> None:
        super().tell_stuck(task, failure)
        super().tell_stuck(task, failure)


class OneClass(Block):
    """Files every failure as the agent's error."""

    def give_up_on(self, task: Task, failure: Failure) -> None:
        super().give_up_on(task, failure._replace(kind="agent-error"))


class VagueBlock(Block):
    """Leaves the cause out of the block's first line."""

    def headline(self, task: Task, failure: Failure) -> str:
        return super().headline(task, failure._replace(why="something went wrong"))


class LogByName(Block):
    """Names the log without its folder."""

    def log_of(self, task: Task) -> Path:
        return Path(super().log_of(task).name)


class HeadForTail(Block):
    """Gives the log's first line as its last."""

    def tail_of(self, task: Task) -> str:
        return self.last_call_of(task.name).lines[0]
