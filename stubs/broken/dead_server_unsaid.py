"""Records that an MCP server failed, and prints that only with --verbose.

In dead-server, `tools-listed` says: nothing was said of the dead server
Its code is `dead-server-never-said`.
"""

from canary.cli.runplan import main
from canary.runplan.core.records import events
from canary.runplan.core.views import display

display.POLICY[events.ServerFailed] = lambda record: display.Shown("detail", [f"{record.server} failed"])

if __name__ == "__main__":
    main(prog_name="runplan")
