"""Server-sent events: the journal from a given seq, then each record as it is appended."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Send

from canary.engine.host.reader import RunReader
from canary.engine.web.http import whole_number
from canary.engine.web.views import EVENTS_MAX, Find

KEEP_ALIVE_S = 2.0


class Bell:
    """Rung by the thread that appends; heard by the streams. It carries no data, so a slow viewer costs nothing."""

    def __init__(self) -> None:
        self._listeners: set[Callable[[], object]] = set()
        self._changed = threading.Condition()

    def ring(self) -> None:
        with self._changed:
            for listener in self._listeners:
                listener()

    def wait_until_unheard(self, timeout_s: float) -> None:
        """Lets open streams send the run's last record before the process exits."""
        with self._changed:
            self._changed.wait_for(lambda: not self._listeners, timeout_s)

    @contextlib.asynccontextmanager
    async def listening(self) -> AsyncIterator[asyncio.Event]:
        loop, rung = asyncio.get_running_loop(), asyncio.Event()

        def listener() -> None:
            if not rung.is_set():
                loop.call_soon_threadsafe(rung.set)

        with self._changed:
            self._listeners.add(listener)
        try:
            yield rung
        finally:
            with self._changed:
                self._listeners.remove(listener)
                self._changed.notify_all()


class _EventStream(StreamingResponse):
    """Listens for as long as the response lasts, its closing bytes included."""

    def __init__(self, reader: RunReader, since: int, bell: Bell) -> None:
        super().__init__(self._events(reader, since), media_type="text/event-stream")
        self._bell = bell

    async def stream_response(self, send: Send) -> None:
        async with self._bell.listening() as self._rung:
            await super().stream_response(send)

    async def _events(self, reader: RunReader, since: int) -> AsyncIterator[bytes]:
        while True:
            self._rung.clear()  # Before the read, so that no append falls between the two.
            records, over = await run_in_threadpool(reader.events, since, EVENTS_MAX)
            if records:
                since = records[-1]["seq"]
                yield b"".join(b"id: %d\ndata: %s\n\n" % (r["seq"], msgspec.json.encode(r)) for r in records)
            if over:
                return
            try:
                if len(records) < EVENTS_MAX:
                    await asyncio.wait_for(self._rung.wait(), KEEP_ALIVE_S)
            except TimeoutError:
                yield b": still here\n\n"


def stream_route(find: Find, bell: Bell) -> Route:
    def stream(request: Request) -> Response:
        since = request.headers.get("last-event-id") or request.query_params.get("since")
        return _EventStream(find(request.path_params["run"]), whole_number(since, "since"), bell)

    return Route("/runs/{run}/stream", stream)
