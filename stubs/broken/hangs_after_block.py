"""Waits for a quarantined task as if it could still finish, and so never ends.

In quarantine-live, `finishes` says: the engine hung
Its code is `harness-hung`.
"""

from canary.cli.runplan import main
from canary.runplan.core.step import Engine


def all_done(engine: Engine) -> bool:
    return engine.context.run.finished and all(task.status == "done" for task in engine.context.run.tasks.values())


setattr(Engine, "finished", property(all_done))

if __name__ == "__main__":
    main(prog_name="runplan")
