"""Gives the retry the same attempt id as the first try.

In retry-succeeds, `journal-sound` says: starts an attempt without an id of its own
Its code is `journal-wrong-ids`.
"""

from canary.cli.runplan import main
from canary.runplan.core.records import events
from canary.runplan.core.records.state import Run

apply = Run.apply


def forget_attempts(run: Run, record: events.Event) -> None:
    apply(run, record)
    if isinstance(record, events.Decision):
        run.tasks[record.task_id].attempts = 0


setattr(Run, "apply", forget_attempts)

if __name__ == "__main__":
    main(prog_name="runplan")
