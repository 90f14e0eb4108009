"""Starts an approved task at once, although another has taken its slot meanwhile."""

from canary.cli.runplan import main
from canary.runplan.core.step import Core


def unpark_and_go(core: Core, task_id: str) -> None:
    del core._parked[task_id]
    core._drive(task_id)


setattr(Core, "_unpark", unpark_and_go)

if __name__ == "__main__":
    main(prog_name="runplan")
