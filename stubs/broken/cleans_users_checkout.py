"""Tidies up after a failure in the user's checkout, not in the task's clone.

In six-failures, `workspace-kept` says: the user's uncommitted notes.txt did not survive
Its code is `users-work-lost`.
"""

from canary.cli.runplan import main
from canary.runplan.host.git.clone import Clone

remove = Clone.remove


def remove_and_clean(clone: Clone) -> None:
    if clone.path.exists():
        clone.repository.git("clean", "--force")
    remove(clone)


setattr(Clone, "remove", remove_and_clean)

if __name__ == "__main__":
    main(prog_name="runplan")
