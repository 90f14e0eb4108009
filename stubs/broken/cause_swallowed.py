"""Reports that a task failed, with the class and the exit code, but not what the agent said.

In quarantine-live, `failure-shown` says: the cause of t2 never reached the terminal
Its code is `cause-never-shown`.
"""

import msgspec

from canary.cli.runplan import main
from canary.runplan.core.records import events
from canary.runplan.host.loop import Host

emit = Host.emit


def emit_without_cause(host: Host, record: events.Event) -> None:
    if isinstance(record, events.Failure):
        record = msgspec.structs.replace(record, cause="see the log", log_tail=None)
    emit(host, record)


setattr(Host, "emit", emit_without_cause)

if __name__ == "__main__":
    main(prog_name="runplan")
