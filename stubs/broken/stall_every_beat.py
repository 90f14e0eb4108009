"""Announces a stall on every heartbeat.

In silent-after-init, `stall-noticed` says: times while it lasted
Its code is `stall-not-said-once`.
"""

from canary.cli.runplan import main
from canary.runplan.core.views import display

setattr(display, "heartbeat_edge", lambda stalled, beat: (stalled, beat.stalled))

if __name__ == "__main__":
    main(prog_name="runplan")
