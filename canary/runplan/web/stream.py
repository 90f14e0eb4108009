"""Server-sent events: the journal from a given seq, then each record as it is appended."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route, WebSocketRoute
from starlette.types import Send
from starlette.websockets import WebSocket

from canary.runplan.core.errors import RunplanError
from canary.runplan.host.reader import RunReader
from canary.runplan.web.http import error_response, whole_number
from canary.runplan.web.views import EVENTS_MAX, Find

KEEP_ALIVE_S = 2.0
_LOOK_S = 0.05
KEEP_ALIVE = b": still here\n\n"


class AppendNotifier:
    """Wakes the streams when a record is appended. It carries no data, so a slow viewer costs nothing."""

    def __init__(self) -> None:
        self._listeners: set[Callable[[], object]] = set()
        self._changed = threading.Condition()

    def notify(self) -> None:
        with self._changed:
            for listener in self._listeners:
                listener()

    def wait_for_streams_to_end(self, timeout_s: float) -> None:
        """Lets open streams send the run's last record before the process exits."""
        with self._changed:
            self._changed.wait_for(lambda: not self._listeners, timeout_s)

    @contextlib.asynccontextmanager
    async def listening(self) -> AsyncIterator[asyncio.Event]:
        loop, appended = asyncio.get_running_loop(), asyncio.Event()

        def listener() -> None:
            if not appended.is_set():
                loop.call_soon_threadsafe(appended.set)

        with self._changed:
            self._listeners.add(listener)
        try:
            yield appended
        finally:
            with self._changed:
                self._listeners.remove(listener)
                self._changed.notify_all()


class EventStream(StreamingResponse):
    """Listens for as long as the response lasts, its closing bytes included."""

    def __init__(self, messages: Callable[[asyncio.Event], AsyncIterator[bytes]], notifier: AppendNotifier) -> None:
        super().__init__((), media_type="text/event-stream")
        self._messages = messages
        self._notifier = notifier

    async def stream_response(self, send: Send) -> None:
        async with self._notifier.listening() as appended:
            self.body_iterator = self._messages(appended)
            await super().stream_response(send)


async def appended_in_time(appended: asyncio.Event, wait_s: float = KEEP_ALIVE_S) -> bool:
    try:
        return await asyncio.wait_for(appended.wait(), wait_s)
    except TimeoutError:
        return False


async def batches(
    reader: RunReader, since: int, appended: asyncio.Event, wait_s: float = KEEP_ALIVE_S
) -> AsyncIterator[list[dict[str, Any]]]:
    """The records after seq `since`, to the run's end. An empty batch means that nothing has come for a while."""
    while True:
        appended.clear()  # Before the read, so that no append falls between the two.
        records, over = await run_in_threadpool(reader.events, since, EVENTS_MAX)
        if records:
            since = records[-1]["seq"]
            yield records
        if over:
            return
        if len(records) < EVENTS_MAX and not await appended_in_time(appended, wait_s):
            yield []


async def _events(reader: RunReader, since: int, appended: asyncio.Event) -> AsyncIterator[bytes]:
    async for records in batches(reader, since, appended):
        yield b"".join(b"id: %d\ndata: %s\n\n" % (r["seq"], msgspec.json.encode(r)) for r in records) or KEEP_ALIVE


def stream_route(find: Find, notifier: AppendNotifier) -> Route:
    def stream(request: Request) -> Response:
        since = whole_number(request.headers.get("last-event-id") or request.query_params.get("since"), "since")
        reader = find(request.path_params["run"])
        reader.events(since, 1)  # A damaged journal is an error with a status, not a stream that breaks off.
        return EventStream(lambda appended: _events(reader, since, appended), notifier)

    return Route("/runs/{run}/stream", stream)


def socket_route(find: Find, notifier: AppendNotifier | None) -> WebSocketRoute:
    """One record a message. With no `notifier`, another process appends, and we look for what it has added."""

    async def send_all(socket: WebSocket, reader: RunReader, since: int) -> None:
        async with (notifier or AppendNotifier()).listening() as appended:
            async for records in batches(reader, since, appended, KEEP_ALIVE_S if notifier else _LOOK_S):
                for record in records:
                    await socket.send_text(msgspec.json.encode(record).decode())
            await socket.close()

    async def wait_for_goodbye(socket: WebSocket) -> None:
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass

    async def serve(socket: WebSocket) -> None:
        try:
            reader, since = find(socket.path_params["run"]), whole_number(socket.query_params.get("since"), "since")
            await run_in_threadpool(reader.events, since, 1)
        except RunplanError as error:
            await socket.send_denial_response(error_response(error))
            return
        await socket.accept()
        both = [asyncio.create_task(job) for job in (send_all(socket, reader, since), wait_for_goodbye(socket))]
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        for task in both:
            task.cancel()
        await asyncio.gather(*both, return_exceptions=True)

    return WebSocketRoute("/runs/{run}/socket", serve)
