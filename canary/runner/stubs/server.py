"""The socket that the stubs call. It tells what each one is: an agent, a long-lived agent, or a tool."""

import contextlib
import os
import selectors
import socket
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

from canary.agents import ops
from canary.agents.call_router import CallRouter, Clock
from canary.agents.long_lived.agent import Start
from canary.history import Call
from canary.runner.stubs.link import StubLink
from canary.runner.stubs.script import StubScript
from canary.runner.stubs.turns import Turns
from canary.runner.stubs.work import Vet

_NO_SUCH_PROGRAM = 127  # As in a shell.
_SEND_TIMEOUT_S = 30  # A stub that takes no order for so long has been suspended.
# A long-lived agent may be sending us its input while we send it an order. Unless the order fits in the socket, each
# waits for the other. Linux has about this much room by default, and macOS only 8 KB.
_SEND_BUFFER_BYTES = 256 << 10


class StubConnection:
    """One running stub process."""

    def __init__(self, link: StubLink, server: "StubServer") -> None:
        self.link = link
        self.pid: int | None = None  # Known once it has said how it was called.
        self._server = server
        self._script: StubScript | None = None
        self._turns: Turns | None = None

    @property
    def scripts(self) -> list[StubScript]:
        if self._turns:
            return self._turns.running()
        return [self._script] if self._script else []

    @property
    def calls(self) -> list[Call]:
        """Those that it is busy with; for a long-lived agent between turns, its start."""
        idle = [self._turns.call] if self._turns else []
        return [script.stub.call for script in self.scripts] or idle

    def on_readable(self) -> bool:
        """False once the stub is gone."""
        messages = self.link.receive()
        if messages is None:
            for script in self.scripts:
                script.stop()
            return False
        for message in messages:
            self._on_message(message)
        return True

    def _on_message(self, message: tuple[Any, ...]) -> None:
        if self.pid is None:
            self.pid = message[0]
            self._begin(_invocation(*message[1:]))
        elif not message:  # It has been sent a signal that it ignores.
            for call in self.calls:
                call.told_to_stop = call.told_to_stop or self._server.clock()
        elif len(message) == 1 and (reader := self._turns or self._script):
            reader.on_input(message[0])
        else:
            self.link.on_reply(*message)

    def _begin(self, invocation: ops.Invocation) -> None:
        router = self._server.router
        if router.side_calls.is_tool(invocation.agent):
            for op in (*router.side_calls.answer(invocation), ops.Exit(_NO_SUCH_PROGRAM)):
                self.link.order(op)
        elif not self._server.admits():
            self.link.order(ops.Exit(1))
        elif long_lived := router.enter_long_lived(invocation):
            self._turns = Turns(*long_lived, self.link, self._script_for_turn)
        else:
            self._script = StubScript(router.enter(invocation), self.link, self._server.clock, self._server.vet)
            self._script.go_on()

    def _script_for_turn(self, start: Start) -> StubScript | None:
        server = self._server
        return (
            StubScript(server.router.enter_turn(start), self.link, server.clock, server.vet)
            if server.admits()
            else None
        )


def _invocation(name: str, argv: list[str], env: dict[bytes, bytes], cwd: str, is_terminal: bool) -> ops.Invocation:
    words = [_text(os.fsencode(word)) for word in argv]
    names = {_text(variable): _text(value) for variable, value in env.items()}
    in_repository = any((folder / ".git").exists() for folder in (Path(cwd), *Path(cwd).parents))
    return ops.Invocation(name, words, names, _text(os.fsencode(cwd)), is_terminal, in_repository)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


class StubServer:
    def __init__(self, path: Path, router: CallRouter, clock: Clock, selector: selectors.BaseSelector) -> None:
        # Asked as each agent or turn starts. One that is refused just exits.
        self.admits: Callable[[], bool] = lambda: True
        self.vet: Vet = lambda op, _: op
        self.connections: list[StubConnection] = []
        self.router = router
        self.clock = clock
        self._selector = selector
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        self._listener.listen(256)  # macOS caps this backlog at 128.
        # A stub's child waits here, with no timer that could be taken for the harness's.
        self._lifeline = socket.socket(socket.AF_UNIX)
        (lifeline := path.with_name("life")).unlink(missing_ok=True)
        self._lifeline.bind(str(lifeline))
        self._lifeline.listen(256)
        selector.register(self._listener, selectors.EVENT_READ, self._accept)

    @property
    def scripts(self) -> list[StubScript]:
        return [script for connection in self.connections for script in connection.scripts]

    @property
    def sockets(self) -> list[socket.socket]:
        return [self._listener, *(connection.link.socket for connection in self.connections)]

    def close(self) -> None:
        """Every stub exits when its connection closes."""
        for one in (self._lifeline, *self.sockets):
            one.close()

    def _accept(self) -> None:
        try:
            accepted, _ = self._listener.accept()
        except ConnectionAbortedError:  # So macOS tells of a stub that was killed while it waited for us.
            return
        with contextlib.suppress(OSError):  # On macOS this fails if the stub has gone, and the first read says so.
            # The kernel's own timeout. With Python's, each message would first wait in a call that the keeper stops.
            accepted.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("qq", _SEND_TIMEOUT_S, 0))
            accepted.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        connection = StubConnection(StubLink(accepted, self.router.scenario_env), self)
        self.connections.append(connection)
        self._selector.register(accepted, selectors.EVENT_READ, lambda: self._read(connection))

    def _read(self, connection: StubConnection) -> None:
        if not connection.on_readable():
            self._selector.unregister(connection.link.socket)
            connection.link.socket.close()
            self.connections.remove(connection)
