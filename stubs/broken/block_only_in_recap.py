"""Says that an attempt failed, but saves the failure block for the end of the run."""

import itertools

import msgspec

from canary.cli.runplan import main
from canary.runplan.core.records import events
from canary.runplan.host.loop import Host

emit = Host.emit
saved: list[events.Event] = []
numbers = itertools.count(1)


def emit_blocks_last(host: Host, record: events.Event) -> None:
    if isinstance(record, events.TaskQuarantined):
        saved.append(record)
        return
    for due in [*saved, record] if isinstance(record, events.RunFinished) else [record]:
        emit(host, msgspec.structs.replace(due, seq=next(numbers)))


setattr(Host, "emit", emit_blocks_last)
if __name__ == "__main__":
    main(prog_name="runplan")
