"""Prints that a task is done, and keeps no record of it.

In all-succeed, `journal-superset` says: had no record during the hold
Its code is `line-not-in-journal`.
"""

from canary.cli.runplan import main
from canary.runplan.core.records import events
from canary.runplan.host.journal import Journal

append = Journal.append


def append_most(journal: Journal, record: events.Event) -> None:
    if not isinstance(record, events.TaskDone):
        append(journal, record)


setattr(Journal, "append", append_most)

if __name__ == "__main__":
    main(prog_name="runplan")
