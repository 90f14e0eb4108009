"""Finds out, by trying each, what this system offers to keep a harness in."""

import functools
import os
import socket
from typing import Literal, NamedTuple

from canary.findings.box import Box
from canary.runner.box import landlock, mounts, places, sandbox_exec, system_calls
from canary.runner.box.listener import Listener
from canary.runner.processes import isolation

Fence = Literal["mounts", "landlock", "sandbox-exec"]

_A_FOLDER = "/proc"  # That exists, so that to make it does nothing.


class Means(NamedTuple):
    fence: Fence | None  # What keeps the user's files from being changed.
    has_mounts: bool = False
    overlay_options: str | None = None  # None: there are no overlays.
    can_watch: bool = False  # Each attempt to change a file can be looked at first.


@functools.cache
def best_means(box: Box) -> Means:
    """For a case that runs in `box`."""
    can_watch = isolation.works(_try_watching)
    if can_watch:
        system_calls.compiled_filter(False)  # Or each case would compile it.
    has_mounts = box.network and isolation.works(isolation.enter_own_mounts)
    if has_mounts and isolation.works(_try_mounts):
        working = (one for one in mounts.OVERLAY_OPTIONS if isolation.works(functools.partial(_try_overlay, one)))
        return Means("mounts", True, next(working, None), can_watch)
    needed = landlock.MOVES_FILES if can_watch else landlock.GUARDS_TRUNCATION
    if isolation.works(functools.partial(_try_landlock, needed)):
        landlock.version()  # Or each case would load the library.
        return Means("landlock", has_mounts, None, can_watch)
    return Means("sandbox-exec" if sandbox_exec.works() else None, has_mounts)


def _try_mounts() -> None:
    isolation.enter_own_mounts()
    mounts.make_all_read_only()


def _try_overlay(options: str) -> None:
    isolation.enter_own_mounts()
    mounts.try_overlay(places.temp_folders()[0], options)


def _try_landlock(version_needed: int) -> None:
    if landlock.version() < version_needed:
        raise OSError("Landlock is absent, or too old")
    landlock.leave_writable_only([])


def _try_watching() -> None:
    ours, theirs = socket.socketpair()
    if (child := os.fork()) == 0:
        try:
            system_calls.stop_calls_from_now_on(theirs, b"!")
            os.mkdir(_A_FOLDER)
        finally:
            os._exit(0)
    theirs.close()
    _, [fd], _, _ = socket.recv_fds(ours, 1, 1)
    listener = Listener(fd)
    call = listener.next_call()
    assert call
    [target] = system_calls.attempt_of(call, listener).targets
    listener.answer(call, None)
    os.waitpid(child, 0)
    if target.path != _A_FOLDER:
        raise OSError("a process's memory cannot be read")
