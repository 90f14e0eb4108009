"""Keeps its records in memory, and writes the journal when the run ends."""

from canary.cli.runplan import main
from canary.runplan.core.records import events
from canary.runplan.host.journal import Journal

append = Journal.append
kept: list[events.Event] = []


def append_at_exit(journal: Journal, record: events.Event) -> None:
    kept.append(record)
    if isinstance(record, events.RunFinished):
        for earlier in kept:
            append(journal, earlier)


setattr(Journal, "append", append_at_exit)

if __name__ == "__main__":
    main(prog_name="runplan")
