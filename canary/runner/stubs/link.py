"""The socket to one stub process. Its orders go out one at a time, whichever of its turns they come from."""

import marshal
import socket
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from canary.agents import ops
from canary.errors import CannotJudge

_LENGTH_BYTES = 4  # Each message, in either direction, begins with its length.

Done = Callable[[str | None, Any], None]  # Is given the stub's error, or else its reply.


class InputLines:
    """What has come on the stdin of a stub that passes all of it on."""

    def __init__(self) -> None:
        self.lines: deque[str] = deque()  # Each with its line end.
        self.has_ended = False
        self._unfinished = bytearray()

    def add(self, chunk: bytes) -> None:
        """An empty chunk is the end of stdin."""
        self._unfinished += chunk
        self.has_ended = not chunk
        if b"\n" in chunk:
            *whole, self._unfinished = self._unfinished.split(b"\n")
            self.lines += (line.decode(errors="replace") + "\n" for line in whole)
        elif self.has_ended and self._unfinished:
            self.lines.append(self._unfinished.decode(errors="replace"))


class _Order(NamedTuple):
    op: ops.Op
    done: Done


class StubLink:
    def __init__(self, connection: socket.socket, scenario_env: list[str]) -> None:
        self.socket = connection
        self._scenario_env = scenario_env
        self._received = bytearray()
        self._waiting: list[_Order] = []
        self._sent: _Order | None = None
        self._owner_of_line: Done | None = None  # Whoever has written half a line, which nobody else may break into.

    def receive(self) -> list[tuple[Any, ...]] | None:
        """The messages that are now whole. None once the stub is gone."""
        try:
            data = self.socket.recv(1 << 20)
        except ConnectionError:
            data = b""
        if not data:
            return None
        self._received += data
        messages = []
        while len(self._received) >= (end := _LENGTH_BYTES + int.from_bytes(self._received[:_LENGTH_BYTES])):
            messages.append(marshal.loads(self._received[_LENGTH_BYTES:end]))
            del self._received[:end]
        return messages

    def order(self, op: ops.Op, done: Done = lambda *_: None) -> None:
        self._waiting.append(_Order(op, done))
        self._send_next()

    def withdraw(self, done: Done) -> None:
        """Drop the orders of a turn that was cancelled."""
        self._waiting = [order for order in self._waiting if order.done != done]
        if self._owner_of_line == done:
            self._owner_of_line = None
            self.order(ops.Send(ops.STDOUT, "\n"))

    def on_reply(self, error: str | None, reply: Any) -> None:
        order, self._sent = self._sent, None
        assert order
        order.done(error, reply)
        self._send_next()

    def _send_next(self) -> None:
        order = next((one for one in self._waiting if self._owner_of_line in (None, one.done)), None)
        if self._sent or order is None:
            return
        self._waiting.remove(order)
        self._sent = order
        if isinstance(order.op, ops.Send):
            self._owner_of_line = order.done if order.op.is_half else None
        data = marshal.dumps(_order(order.op, self._scenario_env))
        try:
            self.socket.sendall(len(data).to_bytes(_LENGTH_BYTES) + data)
        except BlockingIOError:
            raise CannotJudge("a stub stopped taking orders: something has suspended it") from None
        except OSError:
            pass  # It was killed, and the next read says so. macOS has more errors for that than a broken pipe.


def _order(op: ops.Op, scenario_env: list[str]) -> tuple[Any, ...]:
    """An op as `stubs/agent.py` takes it."""
    match op:
        case ops.Send():
            return "send", op.fd, op.text.encode(errors="surrogateescape")
        case ops.AwaitReader():
            return "reader", op.fd, op.patience_s
        case ops.ReadStdin():
            return "stdin", op.patience_s, op.stop_at and op.stop_at.encode()
        case ops.ReadFile():
            return "read", op.path.encode()
        case ops.WriteFile():
            return "file", op.path.encode(), op.text.encode()
        case ops.RemoveFile():
            return "remove", op.path.encode()
        case ops.RunCommand():
            return "run", op.argv, op.cwd, scenario_env if op.is_ours else None
    return _process_order(op)


def _process_order(op: ops.Op) -> tuple[Any, ...]:
    """The ops that start a process, talk to one, or end the stub's own."""
    match op:
        case ops.StartChild():
            return "child", op.kind
        case ops.Talk():
            return "talk", op.name, op.server.argv, op.server.env, op.text.encode(), op.patience_s
        case ops.Listen():
            return ("listen",)
        case ops.RunReal():
            return "real", op.name
        case ops.Exit():
            return "exit", op.code
        case ops.Die():
            return "die", op.signal
    raise AssertionError(op)
