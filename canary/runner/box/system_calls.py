"""Stops each system call that would change a file or open a connection, and says what it is about to do. Linux only.

A seccomp filter hands such a call to another process, which then lets it go on or makes it fail. Reading, and writing
to a file that is open already, are not stopped.
"""

import contextlib
import ctypes
import errno
import functools
import itertools
import os
import re
import socket
import struct
import sys
from collections.abc import Iterator
from typing import Literal, NamedTuple

import seccompy
from seccompy import Action, ArgCmp, CmpOp, Filter, FilterFlag

from canary.runner.box.listener import Listener, StoppedCall

Does = Literal[
    "create",  # It fails if the path exists.
    "change",  # It fails if the path does not exist.
    "create-or-change",
    "link",  # It gives what is at the path a second name.
    "connect",
]


class Target(NamedTuple):
    does: Does
    path: str  # In full, and with no link in it.
    open_flags: int | None = None  # None: the call does not open it.


class Attempt(NamedTuple):
    """What one call would do. If it renames or links, it has two targets: the old name and the new."""

    targets: list[Target]
    address: str | None = None  # Of the host to which it would connect.
    port: int = 0  # On which it would listen.
    command: tuple[str, ...] = ()  # That it would run.


class _Name(NamedTuple):
    """Which arguments of a call name a file."""

    does: Does
    folder: int | None  # The descriptor from which the path starts. None: the working folder.
    path: int | None  # None: the descriptor is the file's own.
    follows: bool = False  # Through a link at the end of the path.
    flags: int | None = None  # They may say that it does not.
    open_flags: int | None = None
    folder_is_root: bool = False  # Even a path with a leading slash starts from it.


_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_LINKS_MAX = 40
_NO_SUCH_FOLDER = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.ENAMETOOLONG)
_OPENS_TO_WRITE = (os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC)
_OPENING = {"open": (None, 0, 1), "openat": (0, 1, 2)}  # The arguments with the folder, the path and the flags.
_NAMES = {
    "creat": [_Name("create-or-change", None, 0, follows=True, open_flags=os.O_WRONLY | os.O_CREAT | os.O_TRUNC)],
    "mkdir mknod": [_Name("create", None, 0)],
    "mkdirat mknodat": [_Name("create", 0, 1)],
    "symlink": [_Name("create", None, 1)],
    "symlinkat": [_Name("create", 1, 2)],
    "link": [_Name("link", None, 0), _Name("create", None, 1)],
    "linkat": [_Name("link", 0, 1), _Name("create", 2, 3)],
    "rename": [_Name("change", None, 0), _Name("create-or-change", None, 1)],
    "renameat renameat2": [_Name("change", 0, 1), _Name("create-or-change", 2, 3)],
    "unlink rmdir lchown lsetxattr lremovexattr": [_Name("change", None, 0)],
    "unlinkat": [_Name("change", 0, 1)],
    "truncate chmod chown utime utimes setxattr removexattr": [_Name("change", None, 0, follows=True)],
    "fchmodat futimesat file_setattr": [_Name("change", 0, 1, follows=True)],
    "setxattrat removexattrat": [_Name("change", 0, 1, follows=True, flags=2)],
    "fchmodat2 utimensat": [_Name("change", 0, 1, follows=True, flags=3)],
    "fchownat": [_Name("change", 0, 1, follows=True, flags=4)],
    "fchmod fchown fsetxattr fremovexattr": [_Name("change", 0, None)],
}
_NAMES_BY_CALL = {call: names for calls, names in _NAMES.items() for call in calls.split()}
_OPEN_HOW, _RESOLVE_IN_ROOT = struct.Struct("3Q"), 0x10
_OWN_PROCESS = re.compile(r"/proc/(?:thread-)?self(?=/)|/dev(?=/fd/)")
_STREAMS = {"/dev/stdin": "/dev/fd/0", "/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


@functools.cache
def _calls() -> dict[int, str]:
    """By number. Arm has only the newer of them."""
    numbers = {}
    for call in (*_OPENING, *_NAMES_BY_CALL, "bind", "connect", "execve", "openat2"):
        with contextlib.suppress(ValueError):
            numbers[seccompy.syscall_nr(call)] = call
    return numbers


@functools.cache
def compiled_filter(stops_commands: bool) -> Filter:
    """The helper asks for it before it forks."""
    flags = FilterFlag.NEW_LISTENER | FilterFlag.SPEC_ALLOW
    if seccompy.flag_supported(flags | FilterFlag.WAIT_KILLABLE_RECV):  # Since Linux 5.19.
        flags |= FilterFlag.WAIT_KILLABLE_RECV  # No signal then breaks a call once it is being looked at.
    rules = Filter(default=Action.ALLOW, flags=flags)
    for call in _calls().values():
        if call in _OPENING:
            for bit in _OPENS_TO_WRITE:
                rules.notify(call, args=[ArgCmp(_OPENING[call][2], CmpOp.MASKED_EQ, bit, mask=bit)])
        elif stops_commands or call != "execve":
            rules.notify(call)
    # No filter sees what is done through it. Docker withholds it too, so programs are ready for that.
    rules.errno("io_uring_setup", errno.ENOSYS)
    assert rules.program
    return rules


def stop_calls_from_now_on(supervisor: socket.socket, message: bytes, stops_commands: bool = False) -> None:
    """Of this process and all that it starts. The supervisor is sent the message, with the descriptor to listen on."""
    listener = compiled_filter(stops_commands).load()
    assert listener
    with listener:
        socket.send_fds(supervisor, [message], [listener.fileno()])


def removes_a_file(call: StoppedCall) -> bool:
    return _calls()[call.number].startswith("unlink")


def makes_a_link(call: StoppedCall) -> bool:
    return _calls()[call.number].startswith("symlink")


def stays_in(folder: str, call: StoppedCall, listener: Listener) -> bool:
    """A quick look, for a folder out of which no link leads. If it says no, `attempt_of` must tell."""
    name = _calls()[call.number]
    if name in _OPENING:
        start, path, _ = _OPENING[name]
        full_path = _full_path(call, start, path, listener)
        return full_path == os.devnull or _lies_in(folder, full_path)
    names = _NAMES_BY_CALL.get(name)
    return names is not None and all(
        _lies_in(folder, _full_path(call, one.folder, one.path, listener)) for one in names
    )


def _lies_in(folder: str, path: str) -> bool:
    return path.startswith(folder) and "/.." not in path


def _full_path(call: StoppedCall, start: int | None, path_at: int | None, listener: Listener) -> str:
    path = "" if path_at is None else _text(listener.read(call, call.args[path_at]))
    if path.startswith("/"):
        return path
    try:
        return f"{os.readlink(f'/proc/{call.pid}/{_start_of(call, start)}')}/{path}"
    except OSError:
        return ""


def _start_of(call: StoppedCall, start: int | None) -> str:
    """Where a relative path starts, as /proc names it."""
    folder = _AT_FDCWD if start is None else _as_int(call.args[start])
    return "cwd" if folder == _AT_FDCWD else f"fd/{folder}"


def attempt_of(call: StoppedCall, listener: Listener) -> Attempt:
    """Raises PermissionError if the process does not let us look at it."""
    name = _calls()[call.number]
    if name == "execve":
        return Attempt([], command=tuple(_words(call, listener)))
    if name in ("bind", "connect"):
        return _attempt_on_socket(call.pid, name, listener.read(call, call.args[1], _as_int(call.args[2])))
    return Attempt([target for one in _names_in(call, listener) if (target := _target(call, one, listener))])


def _words(call: StoppedCall, listener: Listener) -> Iterator[str]:
    """The first five hundred."""
    pointers = listener.read(call, call.args[1])
    for address in itertools.takewhile(bool, memoryview(pointers[: len(pointers) // 8 * 8]).cast("Q")):
        word = b""
        while (more := listener.read(call, address + len(word))) and b"\0" not in more:
            word += more
        yield _text(word + more)


def _names_in(call: StoppedCall, listener: Listener) -> list[_Name]:
    name = _calls()[call.number]
    if name in _OPENING:
        folder, path, flags_at = _OPENING[name]
        return [_opened(folder, path, call.args[flags_at])]
    if name != "openat2":
        return _NAMES_BY_CALL[name]
    # Its flags are in memory, where the filter cannot see them. So it is stopped even if it only reads.
    flags, _, resolve = _OPEN_HOW.unpack(listener.read(call, call.args[2], _OPEN_HOW.size).ljust(_OPEN_HOW.size, b"\0"))
    if not any(flags & bit for bit in _OPENS_TO_WRITE):
        return []
    return [_opened(0, 1, flags)._replace(folder_is_root=bool(resolve & _RESOLVE_IN_ROOT))]


def _opened(folder: int | None, path: int, flags: int) -> _Name:
    if flags & os.O_CREAT and flags & os.O_EXCL:
        return _Name("create", folder, path, open_flags=flags)
    does: Does = "create-or-change" if flags & os.O_CREAT else "change"
    return _Name(does, folder, path, follows=not flags & os.O_NOFOLLOW, open_flags=flags)


def _target(call: StoppedCall, name: _Name, listener: Listener) -> Target | None:
    path = "" if name.path is None else _text(listener.read(call, call.args[name.path]))
    if not path and name.folder is None:
        return None
    follows = name.follows and not (name.flags and call.args[name.flags] & _AT_SYMLINK_NOFOLLOW)
    if name.folder_is_root or not path.startswith("/"):
        path = f"/proc/self/{_start_of(call, name.folder)}/{path}"
    resolved = _resolved(call.pid, path, follows or path.endswith("/"))
    return Target(name.does, resolved, name.open_flags) if resolved else None


def _attempt_on_socket(pid: int, name: str, address: bytes) -> Attempt:
    family = int.from_bytes(address[:2], sys.byteorder)
    if family == socket.AF_UNIX and (path := _text(address[2:])):
        resolved = _resolved(pid, os.path.join("/proc/self/cwd", path), follows=name == "connect")
        return Attempt([Target("connect" if name == "connect" else "create", resolved)] if resolved else [])
    host = {int(socket.AF_INET): address[4:8], int(socket.AF_INET6): address[8:24]}.get(family)
    if name == "bind" and host:
        return Attempt([], port=int.from_bytes(address[2:4]))
    if host:
        with contextlib.suppress(ValueError):  # It is cut short, which the kernel will say.
            return Attempt([], socket.inet_ntop(family, host))
    return Attempt([])


def _resolved(pid: int, path: str, follows: bool) -> str | None:
    """As the process sees it. None if it leads to no file, as to a pipe or through a folder that is not there."""
    for _ in range(_LINKS_MAX):
        path = _STREAMS.get(path, path)
        if own := _OWN_PROCESS.match(path):
            path = f"/proc/{pid}{path[own.end() :]}"
        elif path.startswith("/proc/"):
            return None  # Its number may be one of the case's own namespace.
        else:
            path = f"/proc/{pid}/root{path}"
        folder, _, name = path.rstrip("/").rpartition("/")
        if name in (".", "..") or folder == f"/proc/{pid}":
            folder, name = path, ""
        try:
            real_folder, link = _look_at(folder, name if follows else "")
        except OSError as error:
            if error.errno in _NO_SUCH_FOLDER:
                return None
            raise
        if link is None:
            return f"{real_folder.rstrip('/')}/{name}" if name else real_folder
        if real_folder.startswith("/proc/") and not (link.startswith("/") and os.path.lexists(link)):
            return None
        path = os.path.join(real_folder, link)
    return None


def _look_at(folder: str, name: str) -> tuple[str, str | None]:
    """The folder's real path, which the kernel finds faster than `realpath`; and where the name leads, if a link."""
    if sys.platform != "linux":
        raise OSError("only Linux can stop a system call")
    fd, link = os.open(folder, os.O_PATH | os.O_DIRECTORY), None
    try:
        if name:
            with contextlib.suppress(OSError):
                link = os.readlink(name, dir_fd=fd)
        return os.readlink(f"/proc/self/fd/{fd}"), link
    finally:
        os.close(fd)


def _text(data: bytes) -> str:
    return os.fsdecode(data.partition(b"\0")[0])


def _as_int(argument: int) -> int:
    """A C `int`, which comes in a register of 64 bits."""
    return ctypes.c_int(argument).value
