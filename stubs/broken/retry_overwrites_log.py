"""Gives every attempt of a task the same log file.

In retry-succeeds, `transcript-kept` says: lacked what the agent had already written, after the run
Its code is `transcript-lost`.
"""

from canary.cli.runplan import main
from canary.runplan.core import context
from canary.runplan.core.records import phases

setattr(context, "log_name", lambda task_id, _, phase: phases.log_name(task_id, 1, phase))

if __name__ == "__main__":
    main(prog_name="runplan")
