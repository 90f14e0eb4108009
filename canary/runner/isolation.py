"""Keeps a case off the network, and makes sure that nothing outlives it."""

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

import psutil

MARK = "CANARY_CASE"

_CLONE_NEWNS, _CLONE_NEWUSER, _CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000
_MS_KEPT = 0x2 | 0x4 | 0x8  # nosuid, nodev and noexec, which statvfs gives in the same bits.
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1
_PR_SET_CHILD_SUBREAPER = 36
_KILL_ROUNDS_MAX = 50  # One process may fork while the others are being killed.


def enter_loopback_only() -> None:
    """Move this process, which must have one thread, into a network namespace that has only loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    uid, gid = os.geteuid(), os.getegid()
    if libc.unshare(_CLONE_NEWNET) != 0:
        if libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "namespaces are refused")
        # The engine keeps our own ids: some agents refuse to run as root.
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def make_read_only(folder: Path) -> None:
    """For this process and all that it starts. Where the system does not allow that, nothing changes."""
    if sys.platform != "linux":
        return
    libc, path = ctypes.CDLL(None), os.fsencode(folder)

    def mount(source: bytes | None, target: bytes, flags: int) -> bool:
        return bool(libc.mount(source, target, None, ctypes.c_ulong(flags), None) == 0)

    # Private first, or the rest of the machine would see our mount too.
    is_private = libc.unshare(_CLONE_NEWNS) == 0 and mount(None, b"/", _MS_REC | _MS_PRIVATE)
    if is_private and mount(path, path, _MS_BIND | _MS_REC):
        mount(None, path, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | os.statvfs(folder).f_flag & _MS_KEPT)


def can_isolate() -> bool:
    """Tried in a child: some systems let the first step succeed and refuse the next, and there is no way back."""
    if sys.platform != "linux":
        return False
    if (pid := os.fork()) == 0:
        try:
            enter_loopback_only()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


def claim_port() -> tuple[int, socket.socket]:
    """A free TCP port, which no other case is given while the socket stays open.

    Without namespaces, cases share loopback, and the engine binds its port only some time later. To hold the port
    for it would shut out an engine that lacks SO_REUSEADDR, so the claim is on the UDP port of the same number.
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


def adopt_orphans() -> None:
    """On Linux, whatever a descendant leaves behind becomes our child, even under `setsid env -i`."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants(mark: str | None = None) -> list[psutil.Process]:
    """Where orphans cannot be adopted, those that still carry the case's mark are found by it."""
    found = set(psutil.Process().children(recursive=True))
    if mark and sys.platform != "linux":
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.environ().get(MARK) == mark:
                    found.add(process)
    return list(found)


def kill_descendants(mark: str | None = None) -> None:
    for _ in range(_KILL_ROUNDS_MAX):
        if not (alive := descendants(mark)):
            return
        for process in alive:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(alive, timeout=0.2)


def is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
