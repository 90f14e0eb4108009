"""`canary worker`: serves one batch to an xdist controller, on loopback, and ends."""

import contextlib
import io
import os
import socket
import sys
from pathlib import Path

import click
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

from canary.errors import InputError
from canary.runner.workspace.scratch import guarded_scratch


class _OwnUserOnly:
    """Whoever is accepted can run any code. Linux tells whose the other end of a connection on loopback is."""

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener

    def getsockname(self) -> object:
        return self._listener.getsockname()

    def accept(self) -> tuple[socket.socket, object]:
        while True:
            connection, address = self._listener.accept()
            if sys.platform != "linux" or _is_ours(connection.getsockname()[1], address[1]):
                return connection, address
            connection.close()


def _is_ours(our_port: int, their_port: int) -> bool:
    """A socket that has been closed has no inode, and reads as root's."""
    for row in Path("/proc/net/tcp").read_text().splitlines()[1:]:
        _, source, target, *_, user, _, inode = row.split()[:10]
        if (source.endswith(f":{their_port:04X}") and target.endswith(f":{our_port:04X}")) and inode != "0":
            return int(user) in (os.geteuid(), 0)
    return False


def serve_one(port: int) -> int:
    """One only, since a second would run the modules that the first had imported, however old by then."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"cannot listen on 127.0.0.1:{port}: {error.strerror}. Choose another --port.") from None
    click.echo(f"Waiting for one run: --tx socket=127.0.0.1:{listener.getsockname()[1]}")
    vars(socketserver)["execmodel"] = get_execmodel("main_thread_only")
    # xdist copies pytest into the current folder.
    with listener, guarded_scratch() as folder, contextlib.redirect_stdout(io.StringIO()):
        os.chdir(folder)
        socketserver.exec_from_one_connection(_OwnUserOnly(listener))
    return 0
