"""The little that the task runner does with git."""

import os
import subprocess


class GitError(Exception):
    pass


def git(*words: str) -> str:
    # In a session of its own, so that Ctrl-C does not stop it halfway.
    command = ["git", "--literal-pathspecs", *words]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True, check=False)
    if done.returncode:
        raise GitError(os.fsdecode(done.stderr or done.stdout))
    return os.fsdecode(done.stdout)


def changed_paths() -> set[str]:
    entries = git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all").split("\0")
    return {entry[len("XY ") :] for entry in entries if entry}


def commit(paths: set[str], message: str) -> None:
    """Only these paths: what else is changed or staged is the user's."""
    if present := [path for path in paths if os.path.lexists(path)]:
        git("add", "--", *present)
    if paths:
        git("commit", "--quiet", "--message", message, "--", *paths)
