"""Shows the first line of the log where the last one belongs.

In quarantine-live, `failure-block` says: has a tail that is not the end of its log
Its code is `block-wrong-tail`.
"""

from canary.cli.runplan import main
from canary.runplan.core.text import Tail


def first_line(tail: Tail) -> tuple[str | None, bool]:
    return tail.head.partition("\n")[0] or None, False


setattr(Tail, "last_line", first_line)

if __name__ == "__main__":
    main(prog_name="runplan")
