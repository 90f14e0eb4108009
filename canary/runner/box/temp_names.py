"""The names that a case makes in the machine's own /tmp and the like, where it can have no folder of its own there.

A case claims each name before it makes it, and what it made is removed after it. A claim is a socket of Linux's
abstract namespace, which all canaries of the machine see, and which goes with its process.
"""

import contextlib
import errno
import hashlib
import os
import socket
import stat
from pathlib import Path

from canary.runner.box.system_calls import Target
from canary.runner.workspace.scratch import remove_scratch

_CLAIMS_MAX = 500  # Each is an open file. A harness that has made so many names draws them at random.


def claim_of(name: str) -> socket.socket | None:
    """None if another process has it."""
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(b"\0canary-" + hashlib.sha256(os.fsencode(name)).digest())
    except OSError as error:
        claim.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    return claim


class TempNames:
    def __init__(self) -> None:
        self.claimed: set[str] = set()
        self._claims: list[socket.socket] = []
        self._made: set[str] = set()  # Another program may put its own files into a folder that the case has made.
        self._moved_in: set[str] = set()  # These it has made with all that they hold.
        self._last_changed: list[str] = []

    def is_anothers(self, path: str) -> bool:
        if claim := claim_of(path):
            claim.close()
        return claim is None

    def claim(self, path: str) -> bool:
        """For a path that does not exist."""
        if path not in self.claimed and len(self._claims) < _CLAIMS_MAX:
            if (claim := claim_of(path)) is None:
                return False
            self._claims.append(claim)
        self.claimed.add(path)
        return True

    def has_made(self, path: str) -> bool:
        if path in self._made:
            return True
        return any(str(folder) in self._moved_in for folder in Path(path).parents)

    def note(self, targets: list[Target], is_move: bool) -> None:
        """For each call that is let through, with its targets in the temporary folders."""
        gone = {path for path in self._last_changed if not os.path.lexists(path)}
        self._made -= gone
        self._moved_in -= gone
        self._last_changed = [target.path for target in targets if target.does == "change"]
        new = [target.path for target in targets if target.does.startswith("create")]
        self._made.update(new)
        if is_move:
            self._moved_in.update(new)

    def remove_all(self) -> None:
        """Once every process of the case is gone."""
        # A folder may have been moved away, and a link to one of the user's put in its place.
        made = {path for path in self._made if os.path.realpath(os.path.dirname(path)) == os.path.dirname(path)}
        folders = sorted(path for path in made if os.path.isdir(path) and not os.path.islink(path))
        for folder in folders:
            with contextlib.suppress(OSError):
                os.chmod(folder, os.stat(folder).st_mode | stat.S_IRWXU)
        for path in made.difference(folders):
            with contextlib.suppress(OSError):
                os.unlink(path)
        for folder in reversed(folders):
            if folder in self._moved_in:
                remove_scratch(Path(folder))
            with contextlib.suppress(OSError):
                os.rmdir(folder)
        for claim in self._claims:
            claim.close()
