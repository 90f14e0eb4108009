"""Answers every HTTP request on loopback with the state of each task, and what has been spent."""

import contextlib
import json
import socket
import threading

from pocket.tasks import TaskRunner

_REQUEST_BYTES_MAX = 1 << 16
_PATIENCE_S = 2


class Api(TaskRunner):
    def prepare(self) -> None:
        super().prepare()
        self.serve()

    def serve(self) -> None:
        listener = socket.create_server(("127.0.0.1", self.options.port))
        threading.Thread(target=self._answer_all, args=[listener], daemon=True).start()

    def _answer_all(self, listener: socket.socket) -> None:
        while True:
            with contextlib.suppress(OSError), listener.accept()[0] as client:
                client.settimeout(_PATIENCE_S)
                client.recv(_REQUEST_BYTES_MAX)
                with self.lock:
                    body = json.dumps({"boxes": [self.box(name) for name in self.states], "spent": self.totals()})
                head = f"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
                client.sendall((head + body).encode())

    def box(self, name: str) -> dict[str, str | None]:
        failure = self.failures.get(name)
        return {"name": name, "state": self.states[name], "kind": failure.kind if failure else None}

    def totals(self) -> dict[str, float | None]:
        return {name: self.spent(name) for name in ("input_tokens", "output_tokens", "cost_usd")}
