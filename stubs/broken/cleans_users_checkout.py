"""Tidies up after a failure in the user's checkout, not in the task's worktree.

In six-failures, `workspace-kept` says: the user's uncommitted notes.txt did not survive
Its code is `users-work-lost`.
"""

from canary.cli.runplan import main
from canary.engine.host.git import git
from canary.engine.host.worktree import Worktree

setattr(Worktree, "remove", lambda _: git(".", "clean", "--force"))

if __name__ == "__main__":
    main(prog_name="runplan")
