"""The names that a case makes in the machine's own /tmp and the like, where it can have no folder of its own there.

A case claims each name before it makes it, and what it made is removed after it. A claim is a socket of Linux's
abstract namespace, which all canaries of the machine see, and which goes with its process.
"""

import contextlib
import errno
import hashlib
import os
import socket
from pathlib import Path

from canary.runner.scratch import remove_scratch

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
        self.own: set[str] = set()
        self._claims: list[socket.socket] = []

    def is_anothers(self, path: str) -> bool:
        if claim := claim_of(path):
            claim.close()
        return claim is None

    def claim(self, path: str) -> bool:
        """For a path that does not exist."""
        if len(self._claims) < _CLAIMS_MAX:
            if (claim := claim_of(path)) is None:
                return False
            self._claims.append(claim)
        self.own.add(path)
        return True

    def remove_all(self) -> None:
        """Once every process of the case is gone."""
        for path in map(Path, self.own):
            with contextlib.suppress(OSError):
                if path.is_dir() and not path.is_symlink():
                    remove_scratch(path)
                else:
                    path.unlink()
        for claim in self._claims:
            claim.close()
