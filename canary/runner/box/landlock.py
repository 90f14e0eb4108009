"""The fence of Landlock, which needs no privilege and no namespace. It holds for this process and all that it starts.

Landlock does not guard a file's mode, owner or times, and can open a folder only with all that is in it. The watch
makes up for both.
"""

from pathlib import Path

import landlockpy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope

from canary.runner.box import places

MOVES_FILES = 2  # Before this version (Linux 5.19), no file can be moved to another folder, which git needs.
GUARDS_TRUNCATION = 3  # Linux 6.2.

_WRITING = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_REMOVING = AccessFS.REMOVE_DIR | AccessFS.REMOVE_FILE
_MAKING = AccessFS.MAKE_DIR | AccessFS.MAKE_REG | AccessFS.MAKE_SOCK | AccessFS.MAKE_FIFO | AccessFS.MAKE_SYM
_CHANGING = _WRITING | _REMOVING | _MAKING | AccessFS.REFER
_MAKING_DEVICES = AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK


def version() -> int:
    """0 if this system has none."""
    try:
        return landlockpy.abi_version()
    except OSError:
        return 0


def leave_writable_only(folders: list[Path]) -> None:
    """From Linux 6.12 on, no signal gets out either: a harness that kills `claude` by name spares the user's."""
    scope = Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET
    with Ruleset(handled_fs=_CHANGING | _MAKING_DEVICES, handled_net=AccessNet.NONE, scoped=scope) as rules:
        for folder in folders:
            rules.allow_path(folder, _CHANGING)
        for device in places.devices():
            rules.allow_path(device, _WRITING)
        rules.restrict()
