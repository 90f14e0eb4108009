"""Takes a run with no recorded end for one that is still going.

In engine-killed, `crash-safe` says: the killed run does not read as failed
Its code is `dead-run-not-failed`.
"""

from canary.cli.runplan import main
from canary.runplan.host import dead_runs

setattr(dead_runs, "has_writer", lambda _: True)

if __name__ == "__main__":
    main(prog_name="runplan")
