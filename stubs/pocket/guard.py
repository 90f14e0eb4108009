"""Ends an agent if the harness is killed outright, and so cannot do that itself."""

import contextlib
import subprocess
from collections.abc import Iterator


@contextlib.contextmanager
def guarded(group_id: int) -> Iterator[None]:
    """A shell waits for a line from us. If its stdin closes with none, we have died, and it kills the group."""
    command = ["sh", "-c", f"read -r line || kill -KILL -{group_id}"]
    quiet = subprocess.DEVNULL
    guard = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
    try:
        yield
    finally:
        guard.communicate(b"\n")
