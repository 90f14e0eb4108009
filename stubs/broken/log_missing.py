"""Names its logs by a path that is relative to the wrong folder.

In quarantine-live, `failure-block` says: names a log that does not exist
Its code is `block-wrong-log`.
"""

from typing import Any

from canary.cli.runplan import main
from canary.runplan.core import attempt
from canary.runplan.core.context import evidence
from canary.runplan.core.text import Tail


def relative(log_path: str, tail: Tail) -> dict[str, Any]:
    return evidence(log_path[log_path.rindex("logs/") :], tail)


setattr(attempt, "evidence", relative)

if __name__ == "__main__":
    main(prog_name="runplan")
