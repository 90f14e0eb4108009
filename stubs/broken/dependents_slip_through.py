"""Trusts that a blocked task's dependents were blocked with it, though it may have died in between."""

from canary.cli.runplan import main
from canary.runplan.core.step import Core

block_dependents = Core._block_dependents


def only_when_just_blocked(core: Core, task_id: str) -> None:
    block = core.context.run.tasks[task_id].block
    if block and block.__struct_config__.tag == "task.quarantined":
        block_dependents(core, task_id)


setattr(Core, "_block_dependents", only_when_just_blocked)

if __name__ == "__main__":
    main(prog_name="runplan")
