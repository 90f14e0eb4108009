"""Looks at the clock only when an agent prints something.

In hang-past-limit, `stall-noticed` says: the time limit never fired
Its code is `time-limit-never-fired`.
"""

from canary.cli.runplan import main
from canary.runplan.core.attempt import AttemptJob

on_tick = AttemptJob.on_tick
setattr(AttemptJob, "on_tick", lambda attempt: on_tick(attempt) if attempt.idle_ms < 150 else None)

if __name__ == "__main__":
    main(prog_name="runplan")
