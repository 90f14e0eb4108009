"""On PYTHONPATH, it makes a Python process on Linux meet what macOS is documented to do. It is no proof that it does.

Only processes with the same `like-macos` folder on their PATH can be seen, so that a test neither meets nor ends those
of another. `support.without_linux` sets that up.
"""

import collections
import ctypes
import errno
import os
import select
import selectors
import socket
import stat

import psutil

OWN_FOLDER = next((one for one in os.get_exec_path() if one.endswith("/like-macos")), "")
HIDDEN = {"sh", "dash", "bash", "sleep", "cat", "env", "perl"}  # Programs that come with the system.
SOCKET_BUFFER_BYTES = 8192


def replaces(owner, name):
    """The new function gets the old one as its first argument."""
    old = getattr(owner, name)
    return lambda new: setattr(owner, name, lambda *args, **named: new(old, *args, **named))


@replaces(ctypes.CDLL, "__getitem__")
def no_namespaces_and_no_adoption(old, library, name):
    if name in ("prctl", "unshare", "setns"):
        raise AttributeError(name)
    return old(library, name)


SEEN = {}


def is_of_this_test(pid):
    try:
        with open(f"/proc/{pid}/environ", "rb") as file:
            variables = file.read()
    except OSError:
        return False
    # Linux shows nothing of a process while it starts a new program.
    if variables:
        SEEN[pid] = os.fsencode(OWN_FOLDER) in variables
    return SEEN.get(pid, False)


@replaces(psutil, "pids")
def only_those_of_this_test(old):
    return [pid for pid in old() if is_of_this_test(pid)]


LOOKS = collections.Counter()


def fail_at_first(question, process):
    """As psutil does for a process that is starting a new program."""
    LOOKS[question, process.pid] += 1
    if LOOKS[question, process.pid] == 1 and process.pid != os.getpid():
        raise SystemError(f"<built-in function proc_{question}> returned a result with an exception set")


@replaces(psutil.Process, "cmdline")
def command_line(old, process):
    fail_at_first("cmdline", process)
    return old(process)


@replaces(psutil.Process, "environ")
def environment(old, process):
    fail_at_first("environ", process)
    return {} if os.path.basename(process.exe()) in HIDDEN else old(process)


@replaces(os, "killpg")
def refused_for_zombies(old, group, number):
    old(group, 0)
    for pid in psutil._psplatform.pids():
        try:
            if os.getpgid(pid) == group and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return old(group, number)
        except (ProcessLookupError, psutil.NoSuchProcess):
            pass
    raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))


@replaces(os, "read")
def a_closed_terminal_is_at_its_end(old, fd, size):
    try:
        return old(fd, size)
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        return b""


@replaces(socket.socket, "accept")
def small_unix_sockets(old, listener):
    accepted, address = old(listener)
    if accepted.family == socket.AF_UNIX:
        accepted.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_BUFFER_BYTES // 2)  # Linux doubles it.
    return accepted, address


class Kqueue(selectors.SelectSelector):
    """At its worst: it refuses a terminal, and tells of no write to a named pipe."""

    def register(self, file, events, data=None):
        if os.isatty(file if isinstance(file, int) else file.fileno()):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        return super().register(file, events, data)

    def select(self, timeout=None):
        return [(key, events) for key, events in super().select(timeout) if not is_named_pipe(key.fd)]


def is_named_pipe(fd):
    return stat.S_ISFIFO(os.fstat(fd).st_mode) and not os.readlink(f"/proc/self/fd/{fd}").startswith("pipe:")


class Poll:
    """It refuses a terminal."""

    def __init__(self, old):
        self._old = old()

    def register(self, fd, *events):
        if os.isatty(fd):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._old.register(fd, *events)

    def __getattr__(self, name):
        return getattr(self._old, name)


replaces(select, "poll")(Poll)
selectors.DefaultSelector = Kqueue
del selectors.EpollSelector, select.epoll, os.sched_getaffinity, os.O_PATH
vars(os).pop("pidfd_open", None)  # Not every build of Python has it.
