"""A loopback port that is bound at once and served only when somebody calls.

Importing the web stack takes about as long as starting a run, and most runs are never asked anything.
"""

import select
import socket
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from canary.runplan.core.errors import RunplanError

if TYPE_CHECKING:
    from asyncio import Protocol

    from starlette.types import ASGIApp


def _websocket(**given: Any) -> "Protocol":
    """Imported at the first WebSocket, which most runs never see."""
    from uvicorn.protocols.websockets.wsproto_impl import WSProtocol

    return WSProtocol(**given)


class Listener:
    def __init__(self, port: int) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port), backlog=128)
        except OSError as error:
            advice = "Choose another --port, or 0 for any free one."
            raise RunplanError(f"cannot listen on 127.0.0.1:{port}: {error.strerror}", advice) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def serve(self, app: "ASGIApp") -> None:
        import uvicorn

        config = uvicorn.Config(
            app,
            loop="asyncio",
            http="h11",
            ws=cast("type[Protocol]", _websocket),
            ws_max_size=1 << 16,
            lifespan="off",
            log_config=None,
            log_level="critical",  # A line of uvicorn's on the terminal would be a line without a record.
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        uvicorn.Server(config).run([self._socket])

    def serve_when_called(self, make_app: Callable[[], "ASGIApp"]) -> None:
        """Serve from a thread that ends with the process."""

        def wait_then_serve() -> None:
            select.select([self._socket], [], [])
            self.serve(make_app())

        threading.Thread(target=wait_then_serve, daemon=True).start()
