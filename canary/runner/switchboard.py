"""The director's socket: one line to each stub, over which its ops go out one at a time."""

import marshal
import os
import selectors
import socket
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from canary.agents import ops
from canary.agents.director import Director, Play
from canary.model.errors import CannotJudge
from canary.model.history import Moment

Clock = Callable[[], Moment]


class StubLine:
    """One running stub."""

    def __init__(self, link: socket.socket, director: Director, clock: Clock) -> None:
        self.link = link
        self.play: Play | None = None
        self.awaited: ops.Op | None = None  # Sent, and not yet reported as done.
        self.pause: ops.Pause | None = None
        self.since = time.monotonic()  # When its script last moved.
        self._director = director
        self._clock = clock
        self._received = bytearray()
        self._asides: deque[ops.Op] = deque()

    @property
    def held(self) -> bool:
        return self.pause is not None and self.pause.kind == "hold"

    def on_readable(self) -> bool:
        """False once the stub is gone."""
        try:
            data = self.link.recv(1 << 20)
        except ConnectionError:
            data = b""
        self._received += data
        if len(self._received) >= 4 and len(self._received) >= 4 + int.from_bytes(self._received[:4]):
            message = marshal.loads(self._received[4:])  # It sends nothing more until it is answered.
            self._received.clear()
            self._on_message(message)
        if not data and self.play:
            self.play.end(self._clock())
        return bool(data)

    def aside(self, extra: list[ops.Op]) -> None:
        """Ops outside the script, during a pause."""
        self._asides += extra
        self._go_on()

    def resume(self) -> None:
        self.pause = None
        self._go_on()

    def _on_message(self, message: tuple[Any, ...]) -> None:
        if self.play is None:
            agent, argv, env, cwd, is_terminal = message
            words = [_text(os.fsencode(word)) for word in argv]
            names = {_text(name): _text(value) for name, value in env.items()}
            invocation = ops.Invocation(agent, words, names, _text(os.fsencode(cwd)), is_terminal)
            self.play = self._director.enter(invocation, self._clock())
            self._go_on()
            return
        (error, reply), done = message, self.awaited
        assert done
        self.awaited = None
        if error and not isinstance(done, ops.Send):
            raise CannotJudge(f"the stub of task {self.play.call.task_id} could not do its part: {error}")
        if not error:
            self.play.did(done, self._clock())
        self._go_on(None if reply is None else _text(reply))

    def _go_on(self, reply: str | None = None) -> None:
        if self.awaited or self.play is None:
            return
        if self._asides:
            self._send(self._asides.popleft())
        elif self.pause is None:
            self.since = time.monotonic()
            op = self.play.script.send(reply)
            if isinstance(op, ops.Pause | ops.Exit | ops.Die):
                self.play.did(op, self._clock())  # An end is noted before the engine can have seen it.
            if isinstance(op, ops.Pause):
                self.pause = op
            else:
                self._send(op)

    def _send(self, op: ops.Op) -> None:
        self.awaited = op
        data = marshal.dumps(_order(op))
        try:
            self.link.sendall(len(data).to_bytes(4) + data)
        except TimeoutError:
            raise CannotJudge("a stub stopped taking orders: something has suspended it") from None
        except ConnectionError:
            pass  # It was killed, and the next read says so.


def _order(op: ops.Op) -> tuple[Any, ...]:
    match op:
        case ops.Send():
            return "send", op.fd, op.text.encode(errors="surrogateescape")
        case ops.ReadStdin():
            return "stdin", op.patience_s
        case ops.WriteFile():
            return "file", op.path.encode(), op.text.encode()
        case ops.RunCommand():
            return "run", op.argv
        case ops.Exit():
            return "exit", op.code
        case ops.Die():
            return "die", op.signal
    raise AssertionError(op)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


class Switchboard:
    def __init__(self, path: Path, director: Director, clock: Clock, selector: selectors.BaseSelector) -> None:
        self.lines: list[StubLine] = []
        self._director = director
        self._clock = clock
        self._selector = selector
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        self._listener.listen(256)
        selector.register(self._listener, selectors.EVENT_READ, self._accept)

    def _accept(self) -> None:
        link, _ = self._listener.accept()
        link.settimeout(30)
        line = StubLine(link, self._director, self._clock)
        self.lines.append(line)
        self._selector.register(link, selectors.EVENT_READ, lambda: self._read(line))

    def _read(self, line: StubLine) -> None:
        if not line.on_readable():
            self._selector.unregister(line.link)
            line.link.close()
            self.lines.remove(line)
