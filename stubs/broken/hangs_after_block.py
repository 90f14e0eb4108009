"""Waits for a quarantined task as if it could still finish, and so never ends.

In quarantine-live, `finishes` says: the harness hung
Its code is `harness-hung`.
"""

from canary.cli.runplan import main
from canary.runplan.core.step import Core


def all_done(core: Core) -> bool:
    return core.context.run.finished and all(task.status == "done" for task in core.context.run.tasks.values())


setattr(Core, "finished", property(all_done))

if __name__ == "__main__":
    main(prog_name="runplan")
