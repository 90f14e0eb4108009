"""The one way out of an offline case: a loopback port inside it, which leads to a Unix socket outside."""

import contextlib
import selectors
import socket
import time

from msgspec import Struct

_SEND_S = 5.0
_DRAIN_S = 2.0
_DRAIN_POLL_S = 0.05


class Outlet(Struct, frozen=True):
    """A server that listens on `port` outside the case and on `socket_path`, and the variables that name it."""

    port: int
    socket_path: str
    env: dict[str, str]


class Relay:
    """It is served by the runner's own loop, since a case's process must keep to one thread."""

    def __init__(self, outlet: Outlet, selector: selectors.BaseSelector) -> None:
        self._path = outlet.socket_path
        self._selector = selector
        self._links: set[socket.socket] = set()
        self._listener = socket.create_server(("127.0.0.1", outlet.port), backlog=512)
        selector.register(self._listener, selectors.EVENT_READ, self._accept)

    def drain(self) -> None:
        """Pass on what the harness sent just before it exited, and wait for the answers."""
        deadline = time.monotonic() + _DRAIN_S
        while time.monotonic() < deadline:
            ours = (self._listener, *self._links)
            wait_s = _DRAIN_POLL_S if self._links else 0
            ready = [key for key, _ in self._selector.select(wait_s) if key.fileobj in ours]
            if not ready and not self._links:
                return
            for key in ready:
                key.data()

    def _accept(self) -> None:
        inner, outer = self._listener.accept()[0], socket.socket(socket.AF_UNIX)
        for link, other in ((inner, outer), (outer, inner)):
            link.settimeout(_SEND_S)
            self._links.add(link)
            self._selector.register(link, selectors.EVENT_READ, lambda link=link, other=other: self._pass(link, other))
        try:
            outer.connect(self._path)
        except OSError:
            self._close(inner, outer)

    def _pass(self, source: socket.socket, target: socket.socket) -> None:
        with contextlib.suppress(OSError):
            if data := source.recv(1 << 16):
                target.sendall(data)
                return
        self._close(source, target)

    def _close(self, *links: socket.socket) -> None:
        for link in self._links.intersection(links):
            self._links.remove(link)
            self._selector.unregister(link)
            link.close()
