"""Numbers its heartbeats, and then does not keep them.

In all-succeed, `journal-sound` says: seq has a gap
Its code is `journal-gap`.
"""

from canary.cli.runplan import main
from canary.runplan.core.records import events
from canary.runplan.host.journal import Journal

append = Journal.append
setattr(Journal, "append", lambda journal, r: None if isinstance(r, events.AttemptHeartbeat) else append(journal, r))

if __name__ == "__main__":
    main(prog_name="runplan")
