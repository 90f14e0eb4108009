"""Quarantines a task twice, so that its block is printed twice.

In quarantine-live, `failure-block` says: t2 got 2 failure blocks
Its code is `block-repeated`.
"""

from canary.cli.runplan import main
from canary.runplan.core import stages
from canary.runplan.core.context import Context
from canary.runplan.core.records import events
from canary.runplan.core.records.state import TaskState

quarantine = stages.quarantine


def twice(context: Context, state: TaskState, failure: events.Failure) -> None:
    quarantine(context, state, failure)
    quarantine(context, state, failure)


setattr(stages, "quarantine", twice)

if __name__ == "__main__":
    main(prog_name="runplan")
