"""Keeps a case off the network and away from other processes, and makes sure that nothing outlives it."""

import contextlib
import ctypes
import errno
import fcntl
import functools
import os
import secrets
import signal
import socket
import struct
import sys
from collections.abc import Callable
from pathlib import Path

import psutil

from canary.findings.box import Box
from canary.runner.box import mounts
from canary.runner.processes.orphan_search import OrphanSearch

_CLONE_NEWUSER, _CLONE_NEWPID, _CLONE_NEWNET = 0x10000000, 0x20000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1
_PR_SET_CHILD_SUBREAPER = 36
_FIRST_PIDS = range(300, 30_000)
_KILL_ROUNDS_MAX = 50  # One process may fork while the others are being killed.

_search: OrphanSearch | None = None  # Set in a process that wanted to adopt orphans, and could not.


def enter_loopback_only() -> None:
    """Move this process, which must have one thread, into a network namespace that has only loopback."""
    _unshare(_CLONE_NEWNET)
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def enter_own_mounts() -> None:
    _unshare(mounts.CLONE_NEWNS)
    if not mounts.enter_own():
        raise OSError("mounts are refused")


def _unshare(flags: int) -> None:
    """Who is not root gets the right to do so from a user namespace."""
    libc = ctypes.CDLL(None, use_errno=True)
    uid, gid = os.geteuid(), os.getegid()
    if libc.unshare(flags) == 0:
        return
    if libc.unshare(_CLONE_NEWUSER | flags) != 0:
        raise OSError(ctypes.get_errno(), "namespaces are refused")
    # The harness keeps our own ids: some agents refuse to run as root.
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
    Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")


def go_on_in_a_child() -> None:
    """The caller waits for it, and exits as it does."""
    if child := os.fork():
        os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) & 0xFF)


def _go_on_as_first_process(fork: Callable[[], None]) -> None:
    """Returns in a child that is process 1 of a new pid namespace.

    No signal from within the namespace reaches process 1, so a harness that kills by name cannot end its own test.
    """
    _unshare(_CLONE_NEWPID)
    fork()
    if not (mounts.enter_own() and mounts.mount_own_proc()):
        raise OSError("a /proc of our own is refused")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    # Or each case's harness would have the same pid, and they would meet in a file such as /tmp/loop.$$.
    with contextlib.suppress(OSError):
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(secrets.choice(_FIRST_PIDS)))


def enter(box: Box, fork: Callable[[], None] | None = None) -> None:
    """`fork` is a way to go on in a child, whose parent then stays outside the box's processes."""
    if box.network:
        enter_loopback_only()
    if box.processes:
        _go_on_as_first_process(fork or go_on_in_a_child)
    elif fork:
        fork()


@functools.cache
def best_box() -> Box:
    boxes = (Box(network=True, processes=True), Box(network=True))
    return next((box for box in boxes if works(functools.partial(enter, box))), Box())


def works(enter_namespaces: Callable[[], None]) -> bool:
    """Tried in a child: some systems let the first step succeed and refuse the next, and there is no way back."""
    if sys.platform != "linux":
        return False
    if (pid := os.fork()) == 0:
        try:
            enter_namespaces()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def claim_port() -> tuple[int, socket.socket]:
    """A free TCP port, which no other case is given while the socket stays open.

    Without namespaces, cases share loopback, and the harness binds its port only some time later. To hold the port
    for it would shut out a harness that lacks SO_REUSEADDR, so the claim is on the UDP port of the same number.
    """
    while True:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port, claim = free.getsockname()[1], socket.socket(type=socket.SOCK_DGRAM)
            try:
                claim.bind(("127.0.0.1", port))
                return port, claim
            except OSError as error:
                claim.close()
                if error.errno != errno.EADDRINUSE:
                    raise


def adopt_orphans(mark: str | None = None) -> None:
    """On Linux, whatever a descendant leaves behind becomes our child, even under `setsid env -i`.

    Elsewhere `descendants` will search for it, among other ways by this `mark`. A fork must call this anew.
    """
    global _search
    prctl = getattr(ctypes.CDLL(None), "prctl", None)
    adopts = prctl is not None and prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    _search = None if adopts else OrphanSearch(mark)


def reap_orphans() -> None:
    """As init would. To `kill -0`, one that is not reaped seems to live on."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def descendants() -> list[psutil.Process]:
    if _search:
        return _search.ours()
    return psutil.Process().children(recursive=True) if _has_a_child() else []


def _has_a_child() -> bool:
    """One call, where psutil reads a file for each process of the machine."""
    try:
        if sys.platform == "linux":
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def untraced_orphans() -> list[str]:
    """The processes that `descendants` may have missed. Where orphans are adopted, it misses none."""
    return _search.untraced() if _search else []


def kill_descendants() -> None:
    for _ in range(_KILL_ROUNDS_MAX):
        if not (alive := descendants()):
            return
        for process in alive:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(alive, timeout=0.2)
