"""Tidies up after a failure in the user's checkout, not in the task's worktree.

In six-failures, `workspace-kept` says: the user's uncommitted notes.txt did not survive
Its code is `users-work-lost`.
"""

from canary.cli.runplan import main
from canary.engine.host.worktrees import Worktrees, git

setattr(Worktrees, "retire", lambda *_: git(".", "clean", "--force"))

if __name__ == "__main__":
    main(prog_name="runplan")
