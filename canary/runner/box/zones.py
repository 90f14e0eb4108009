"""Decides whether a case may do what it attempts, by the zone in which the path lies."""

import errno
import ipaddress
import os
from enum import StrEnum
from typing import Literal, NamedTuple

from canary.runner.box.system_calls import Attempt, Target
from canary.runner.box.temp_names import TempNames

# The sockets by which the C library looks up users and hosts, and keeps the system's log.
_SYSTEM_SOCKETS = (
    "/run/nscd/",
    "/run/systemd/journal/",
    "/run/systemd/resolve/",
    "/run/systemd/userdb/",
    "/var/lib/sss/",
)


_DESKTOP_SOCKETS = "/run/dbus/"  # For a notification, or to keep the machine awake. A server has none.


class Zone(StrEnum):
    OWN = "own"
    CLOSED = "closed"
    DEVICE = "device"  # It can be opened, and not changed.
    TEMP = "temp"  # The machine's own /tmp or the like. What the case makes there is its own, and nothing else is.
    COPY = "copy"  # The run's copy of the project, which other cases see too.
    OVERLAID_COPY = "overlaid-copy"  # The same, with the case's changes kept apart.


Zones = dict[str, Zone]  # The longest path that fits decides. What none fits is closed.


_Because = Literal[
    "closed",
    "may-do-without",  # It is closed, and the caller may only have been asking.
    "shared",
    "taken",  # By another case that is running.
]


class Denial(NamedTuple):
    """The call fails with `error`. With no `because`, it would have on many a machine, and the case goes on."""

    error: int
    path: str = ""
    because: _Because | None = None


class Rules:
    def __init__(self, zones: Zones, temp_names: TempNames) -> None:
        self._zones = sorted(((f"{top}/", zone) for top, zone in zones.items()), reverse=True)
        self._temp_names = temp_names

    def denial_of(self, attempt: Attempt) -> Denial | None:
        if attempt.address and not _is_this_machine(attempt.address):
            return Denial(errno.ENETUNREACH)
        for target in attempt.targets:
            if denial := self._denial_of(target):
                return denial
        if denial := self._move_that_an_overlay_cannot_make(attempt):
            return denial
        in_temp = [target for target in attempt.targets if self._zone_of(target.path)[1] is Zone.TEMP]
        self._temp_names.note(in_temp, is_move=len(attempt.targets) > 1)
        return None

    def _zone_of(self, path: str) -> tuple[str, Zone]:
        inside = f"{path}/"
        for top, zone in self._zones:
            if inside.startswith(top):
                return top, zone
        return "/", Zone.CLOSED

    def _denial_of(self, target: Target) -> Denial | None:
        does, path, open_flags = target
        top, zone = self._zone_of(path)
        if zone in (Zone.OWN, Zone.OVERLAID_COPY) or (zone is Zone.TEMP and self._temp_names.has_made(path)):
            return None
        if zone is Zone.DEVICE:  # A script whose log is /dev/null may touch it, or set its mode.
            return None if open_flags is not None else Denial(0 if does == "change" else errno.EPERM)
        if does == "connect":
            return _denial_of_connection(path)
        # A second name in an open folder would be a way to change the file. Who makes such links falls back on a copy.
        if does == "link":
            return Denial(errno.EXDEV)
        if zone is Zone.TEMP:
            return self._denial_in_temp(target, top + path[len(top) :].partition("/")[0])
        if zone is Zone.COPY:
            return _failure_anyway(target) or Denial(errno.EROFS, path, "shared")
        return _refusal(target)

    def _denial_in_temp(self, target: Target, entry: str) -> Denial | None:
        """`entry` is the part of the path that lies right in the temporary folder."""
        if target.open_flags and target.open_flags & os.O_DIRECTORY:  # It makes a file with no name, as `tmpfile` does.
            return None
        if entry not in self._temp_names.claimed and self._temp_names.is_anothers(entry):
            return Denial(errno.EROFS, entry, "taken")
        if target.does == "change" or os.path.lexists(target.path):
            return _refusal(target)
        if target.path == entry:
            return None if self._temp_names.claim(entry) else Denial(errno.EROFS, entry, "taken")
        return None if self._temp_names.has_made(os.path.dirname(target.path)) else _refusal(target)

    def _move_that_an_overlay_cannot_make(self, attempt: Attempt) -> Denial | None:
        """It is a file system of its own, and cannot rename a folder that it was given."""
        if len(attempt.targets) < 2 or attempt.targets[0].does == "link":
            return None
        inside = [path for _, path, _ in attempt.targets if self._zone_of(path)[1] is Zone.OVERLAID_COPY]
        if len(inside) == 1 or (inside and os.path.isdir(inside[0])):
            return Denial(errno.EXDEV, inside[0], "shared")
        return None


def _denial_of_connection(path: str) -> Denial | None:
    """Like a host, a server of the user's, such as Docker or tmux, is out of reach."""
    if path.startswith(_SYSTEM_SOCKETS) or not os.path.exists(path):
        return None
    return Denial(errno.ECONNREFUSED, path, None if path.startswith(_DESKTOP_SOCKETS) else "may-do-without")


def _refusal(target: Target) -> Denial:
    # SQLite, for one, opens a file so even to read it, and then tries again for reading alone.
    only_asks = (target.open_flags or 0) & (os.O_RDWR | os.O_TRUNC | os.O_APPEND) == os.O_RDWR
    because: _Because = "may-do-without" if only_asks and os.path.isfile(target.path) else "closed"
    return _failure_anyway(target) or Denial(errno.EROFS, target.path, because)


def _failure_anyway(target: Target) -> Denial | None:
    """How the call would fail with no sandbox."""
    exists = os.path.lexists(target.path)
    if target.does == "create" and exists:
        return Denial(errno.EEXIST)
    if target.does == "change" and not exists:
        return Denial(errno.ENOENT)
    if not (os.access(target.path, os.W_OK) or os.access(os.path.dirname(target.path), os.W_OK)):
        return Denial(errno.EACCES)
    return None


def _is_this_machine(address: str) -> bool:
    host = ipaddress.ip_address(address.removeprefix("::ffff:") if "." in address else address)
    return host.is_loopback or host.is_unspecified
