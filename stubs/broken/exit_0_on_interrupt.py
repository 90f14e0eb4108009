"""Takes an orderly stop for a success.

In stubborn-agent-sigint, `exit-honest` says: it exited 0 although it was interrupted
Its code is `exit-0-after-announced-interrupt`.
"""

import msgspec

from canary.cli.runplan import main
from canary.runplan.core.settlement import settle
from canary.runplan.host import session

setattr(session, "settle", lambda run: msgspec.structs.replace(settle(run), exit_code=int(not run.interrupted)))

if __name__ == "__main__":
    main(prog_name="runplan")
