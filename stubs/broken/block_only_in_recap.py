"""Says that an attempt failed, but saves the failure block for the end of the run."""

from canary.cli.runplan import main
from canary.engine.core import events
from canary.engine.host.loop import Host

emit = Host.emit
saved: list[events.Event] = []


def emit_blocks_last(host: Host, record: events.Event) -> None:
    if isinstance(record, events.TaskQuarantined):
        saved.append(record)
        return
    if isinstance(record, events.RunFinished):
        for block in saved:
            emit(host, block)
    emit(host, record)


setattr(Host, "emit", emit_blocks_last)
main(prog_name="runplan")
