"""Starts an approved task at once, although another has taken its slot meanwhile.

In approved-while-slots-are-full, `runs-once` says: agents ran at once, where jobs is 1
Its code is `not-runs-once`.
"""

from canary.cli.runplan import main
from canary.runplan.core.step import Engine


def unpark_and_go(engine: Engine, task_id: str) -> None:
    del engine._parked[task_id]
    engine._drive(task_id)


setattr(Engine, "_unpark", unpark_and_go)

if __name__ == "__main__":
    main(prog_name="runplan")
