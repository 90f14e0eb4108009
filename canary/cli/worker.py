"""`canary worker`: serves one batch to an xdist controller, on loopback, and ends."""

import contextlib
import io
import os
import socket

import click
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

from canary.model.errors import InputError
from canary.runner.scratch import guarded_scratch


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
        socketserver.exec_from_one_connection(listener)
    return 0
