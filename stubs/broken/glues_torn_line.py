"""Appends to a journal without looking at how it ends.

In torn-journal, `crash-safe` says: was glued to the torn line
Its code is `restart-damages-journal`.
"""

from canary.cli.runplan import main
from canary.runplan.host.journal import Journal

setattr(Journal, "drop_torn_line", lambda *_: 0)

if __name__ == "__main__":
    main(prog_name="runplan")
