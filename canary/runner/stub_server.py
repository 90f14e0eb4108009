"""The socket that the stubs call: one connection to each stub, over which its ops go out one at a time."""

import marshal
import os
import selectors
import shlex
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from canary.agents import ops
from canary.agents.call_router import CallRouter, Clock, StubProcess
from canary.agents.personas import PERSONAS
from canary.model.bundled import bundled
from canary.model.errors import CannotJudge
from canary.model.plain import shorten
from canary.runner.interpreter import python_command

_ASIDE_EVERY_S = 0.25
_NO_SUCH_PROGRAM = 127  # As in a shell.
_LENGTH_BYTES = 4  # Each message, in either direction, begins with its length.
_SEND_TIMEOUT_S = 30  # A stub that takes no order for so long has been suspended.


class StubConnection:
    """One running stub."""

    def __init__(self, link: socket.socket, router: CallRouter, clock: Clock, admits: Callable[[Path], bool]) -> None:
        self.link = link
        self.stub: StubProcess | None = None
        self.awaited: ops.Op | None = None  # Sent, and not yet reported as done.
        self.pause: ops.Pause | None = None
        self.since = time.monotonic()  # When its script last moved.
        self._router = router
        self._clock = clock
        self._cwd = Path()
        self._received = bytearray()
        self._asides: deque[ops.Op] = deque()  # Ops outside the script, during a pause.
        self._aside_at = 0.0
        self._admits = admits
        self._tools_ops: deque[ops.Op] | None = None  # Set if it stands in for a tool, and is no agent.

    @property
    def held(self) -> bool:
        return self.pause is not None and self.pause.kind == "hold"

    @property
    def working(self) -> bool:
        """Not held, and not merely waiting for another prompt."""
        return not self.held and not (self.stub and self.stub.call.ended)

    def tend(self, now: float) -> None:
        """End a sleep that is over, and keep up what goes on during a pause."""
        if self.pause is None or self.stub is None:
            return
        if self.pause.kind == "sleep":
            if now >= self.since + self.pause.seconds:
                self.resume()
        elif now >= max(self.since, self._aside_at) + _ASIDE_EVERY_S and self.awaited is None:
            self._aside_at = now
            self._asides += self.stub.meanwhile(self.pause)
            self._go_on()

    def on_readable(self) -> bool:
        """False once the stub is gone."""
        try:
            data = self.link.recv(1 << 20)
        except ConnectionError:
            data = b""
        self._received += data
        if len(self._received) >= _LENGTH_BYTES + int.from_bytes(self._received[:_LENGTH_BYTES]):
            message = marshal.loads(self._received[_LENGTH_BYTES:])  # It sends nothing more until it is answered.
            self._received.clear()
            self._on_message(message)
        if not data and self.stub:
            self.stub.end(self._clock())
        return bool(data)

    def resume(self) -> None:
        self.pause = None
        self._go_on()

    def _on_message(self, message: tuple[Any, ...]) -> None:
        if self._tools_ops is not None:
            self._send(self._tools_ops.popleft() if self._tools_ops else ops.Exit(_NO_SUCH_PROGRAM))
            return
        if self.stub is None:
            self._begin(*message)
            return
        (error, reply), done = message, self.awaited
        assert done
        self.awaited = None
        if error and isinstance(done, ops.WriteFile):  # The engine may have removed the folder. A real agent goes on.
            self.stub.call.notes.append(f"The stub of task {self.stub.call.task_id} could not write a file: {error}")
        elif error and isinstance(done, ops.RunCommand) and done.may_fail:
            self.stub.call.notes.append(f"A command of task {self.stub.call.task_id} failed: {shorten(error.strip())}")
        elif error and isinstance(done, ops.RunCommand) and not self._cwd.exists():
            self.stub.call.notes.append(f"The engine removed the folder of task {self.stub.call.task_id} as it worked.")
        elif error and not isinstance(done, ops.Send):
            raise CannotJudge(f"the stub of task {self.stub.call.task_id} could not do its part: {error}")
        if not error:
            self.stub.did(done, self._clock(), reply)
        self._go_on(_text(reply) if isinstance(reply, bytes) else None)

    def _begin(self, name: str, argv: list[str], env: dict[bytes, bytes], cwd: str, is_terminal: bool) -> None:
        words = [_text(os.fsencode(word)) for word in argv]
        names = {_text(variable): _text(value) for variable, value in env.items()}
        in_repository = any((folder / ".git").exists() for folder in (Path(cwd), *Path(cwd).parents))
        invocation = ops.Invocation(name, words, names, _text(os.fsencode(cwd)), is_terminal, in_repository)
        self._cwd = Path(cwd)
        if self._router.side_calls.is_tool(name):
            self._tools_ops = deque(self._router.side_calls.answer(invocation))
            self._send(self._tools_ops.popleft())
        elif self._admits(self._cwd):
            self.stub = self._router.enter(invocation)
            self._go_on()
        else:
            self._send(ops.Exit(1))

    def _go_on(self, reply: str | None = None) -> None:
        if self.awaited or self.stub is None:
            return
        if self._asides:
            self._send(self._asides.popleft())
        elif self.pause is None:
            self.since = time.monotonic()
            while isinstance(op := self.stub.ops.send(reply), ops.Listed):
                self.stub.did(op, self._clock())
            if isinstance(op, ops.Pause | ops.Exit | ops.Die):
                self.stub.did(op, self._clock())  # An end is noted before the engine can have seen it.
            if isinstance(op, ops.Pause):
                self.pause = op
            else:
                self._send(op)

    def _send(self, op: ops.Op) -> None:
        self.awaited = op
        data = marshal.dumps(_order(op, self._router.scenario_env))
        try:
            self.link.sendall(len(data).to_bytes(_LENGTH_BYTES) + data)
        except TimeoutError:
            raise CannotJudge("a stub stopped taking orders: something has suspended it") from None
        except ConnectionError:
            pass  # It was killed, and the next read says so.


def _order(op: ops.Op, scenario_env: list[str]) -> tuple[Any, ...]:
    """An op as `stubs/agent.py` takes it."""
    match op:
        case ops.Send():
            return "send", op.fd, op.text.encode(errors="surrogateescape")
        case ops.AwaitReader():
            return "reader", op.fd, op.patience_s
        case ops.ReadStdin():
            return "stdin", op.patience_s, op.stop_at and op.stop_at.encode()
        case ops.ReadLine():
            return "stdin", None, b"\n"
        case ops.WriteFile():
            return "file", op.path.encode(), op.text.encode()
        case ops.RunCommand():
            return "run", op.argv, scenario_env if op.is_ours else None
    return _process_order(op)


def _process_order(op: ops.Op) -> tuple[Any, ...]:
    """The ops that start a process, talk to one, or end the stub's own."""
    match op:
        case ops.StartChild():
            return "child", op.kind
        case ops.Talk():
            return "talk", op.name, op.server.argv, op.server.env, op.text.encode(), op.patience_s
        case ops.RunReal():
            return "real", op.name
        case ops.Exit():
            return "exit", op.code
        case ops.Die():
            return "die", op.signal
    raise AssertionError(op)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def write_shims(folder: Path, socket_path: Path, names: Iterable[str] = PERSONAS) -> None:
    """The commands that a harness finds on PATH. Each names the socket itself: harnesses filter the environment."""
    folder.mkdir()
    stub = python_command("-I", "-S", str(bundled() / "stubs" / "agent.py"), str(socket_path))
    for name in names:
        (folder / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join([*stub, name])} "$@"\n'))
        (folder / name).chmod(0o755)


class StubServer:
    def __init__(self, path: Path, router: CallRouter, clock: Clock, selector: selectors.BaseSelector) -> None:
        # Asked as each agent starts, with its folder. One that is refused just exits.
        self.admits: Callable[[Path], bool] = lambda _: True
        self.connections: list[StubConnection] = []
        self._router = router
        self._clock = clock
        self._selector = selector
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        self._listener.listen(256)
        selector.register(self._listener, selectors.EVENT_READ, self._accept)

    def close(self) -> None:
        """Every stub exits when its connection closes."""
        for link in (self._listener, *(connection.link for connection in self.connections)):
            link.close()

    def _accept(self) -> None:
        link, _ = self._listener.accept()
        link.settimeout(_SEND_TIMEOUT_S)
        connection = StubConnection(link, self._router, self._clock, self.admits)
        self.connections.append(connection)
        self._selector.register(link, selectors.EVENT_READ, lambda: self._read(connection))

    def _read(self, connection: StubConnection) -> None:
        if not connection.on_readable():
            self._selector.unregister(connection.link)
            connection.link.close()
            self.connections.remove(connection)
