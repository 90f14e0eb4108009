"""Trusts that a blocked task's dependents were blocked with it, though it may have died in between.

In killed-before-dependents-are-blocked, `order-kept` says: started before
Its code is `not-order-kept`.
"""

from canary.cli.runplan import main
from canary.runplan.core.step import Engine

block_dependents = Engine._block_dependents


def only_when_just_blocked(engine: Engine, task_id: str) -> None:
    block = engine.context.run.tasks[task_id].block
    if block and block.__struct_config__.tag == "task.quarantined":
        block_dependents(engine, task_id)


setattr(Engine, "_block_dependents", only_when_just_blocked)

if __name__ == "__main__":
    main(prog_name="runplan")
