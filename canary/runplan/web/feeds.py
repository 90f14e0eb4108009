"""The streams behind /plans. A reconnect loses and repeats nothing: each sends all that the viewer may lack."""

import asyncio
import codecs
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import NamedTuple

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from canary.runplan.core.settlement import TaskOutcome
from canary.runplan.core.views.board import board
from canary.runplan.host.dead_runs import leftovers_of
from canary.runplan.host.leftovers import has_processes
from canary.runplan.host.reader import RunReader
from canary.runplan.web.http import whole_number
from canary.runplan.web.stream import KEEP_ALIVE_S, AppendNotifier, EventStream, appended_in_time
from canary.runplan.web.transcripts import find_log, phases_with_logs
from canary.runplan.web.views import Find

_BOARD_PAUSE_S = 0.02  # Between two boards, so that a viewer costs a busy runplan process little.
_FILE_POLL_S = 0.1
_FOLDER_POLL_S = 0.5
_LOG_BYTES_MAX = 200_000
# An event and not a comment, which a browser would hide: the page must tell a quiet run from a server that hangs.
_STILL_HERE = b"event: alive\ndata: null\n\n"


class _Board(NamedTuple):
    message: bytes
    version: int
    is_over: bool
    has_processes_left: bool


def _message(body: object) -> bytes:
    return b"data: %s\n\n" % msgspec.json.encode(body)


def board_route(find: Find, notifier: AppendNotifier | None) -> Route:
    """With no `notifier` the run is not ours, and has ended: the stream lasts until it is resumed, or until the last
    process that a dead runplan process left has ended. The viewer then connects again.
    """

    def read(reader: RunReader, since: int, sent: dict[str, TaskOutcome]) -> _Board:
        with reader.current() as (view, alive):
            leftovers = leftovers_of(reader.folder, view.run, alive)
            body = board(view, since, alive, round(time.time() * 1000), reader.folder.resume, sent, leftovers)
            is_over = view.run.finished or not alive
            return _Board(_message(body), view.version, is_over, bool(leftovers and leftovers.stop))

    async def boards(reader: RunReader, appended: asyncio.Event) -> AsyncIterator[bytes]:
        since = -1
        sent: dict[str, TaskOutcome] = {}
        while True:
            appended.clear()
            size = reader.folder.journal.stat().st_size  # Before the read, so that no resume falls between the two.
            latest = await run_in_threadpool(read, reader, since, sent)
            since = latest.version
            yield latest.message
            if latest.is_over or notifier is None:
                break
            await asyncio.sleep(_BOARD_PAUSE_S)
            while not await appended_in_time(appended):
                yield _STILL_HERE
        while latest.is_over and notifier is None and reader.folder.journal.stat().st_size == size:
            await asyncio.sleep(_FOLDER_POLL_S)
            if latest.has_processes_left and not await run_in_threadpool(has_processes, reader.folder.id):
                return
            yield _STILL_HERE

    def respond(request: Request) -> Response:
        reader = find(request.path_params["run"])
        with reader.current():  # A damaged journal is an error with a status, not a stream that breaks off.
            return EventStream(lambda appended: boards(reader, appended), notifier or AppendNotifier())

    return Route("/runs/{run}/board", respond)


def changes(read: Callable[[], object]) -> Response:
    """What `read` gives, and again whenever that differs. A folder sends no events, so we look for the viewer."""

    async def messages() -> AsyncIterator[bytes]:
        sent = b""
        while True:
            message = _message(await run_in_threadpool(read))
            yield _STILL_HERE if message == sent else message
            sent = message
            await asyncio.sleep(_FOLDER_POLL_S)

    return StreamingResponse(messages(), media_type="text/event-stream")


def phases_route(find: Find) -> Route:
    def respond(request: Request) -> Response:
        folder = find(request.path_params["run"]).folder
        return changes(lambda: phases_with_logs(folder.path, request.path_params["task"]))

    return Route("/runs/{run}/tasks/{task:path}/phases", respond)


def follow_route(find: Find) -> Route:
    def respond(request: Request) -> Response:
        folder, query = find(request.path_params["run"]).folder, request.query_params

        def latest() -> Path:
            return find_log(folder.path, request.path_params["task"], query.get("phase"), query.get("log"))

        path = latest()
        # A viewer that comes back says how far it had got, and in which log.
        offset = whole_number(query.get("offset"), "offset") if query.get("name") == path.name else -1
        return StreamingResponse(_follow(path, offset, latest), media_type="text/event-stream")

    return Route("/runs/{run}/tasks/{task:path}/follow", respond)


async def _follow(path: Path, offset: int, latest: Callable[[], Path]) -> AsyncIterator[bytes]:
    """A log's end, then what is added. It starts afresh with a newer log, or where more came than is worth sending."""
    decoder, sent_at = codecs.getincrementaldecoder("utf-8")("ignore"), time.monotonic()
    yield _STILL_HERE
    while True:
        size = path.stat().st_size
        if fresh := not 0 <= offset <= size or size - offset > _LOG_BYTES_MAX:
            offset = max(0, size - _LOG_BYTES_MAX)
            decoder.reset()
        if fresh or size > offset:
            with path.open("rb") as file:
                file.seek(offset)
                data = file.read(size - offset)
            is_cut, text = fresh and offset > 0, decoder.decode(data)
            offset, sent_at = offset + len(data), time.monotonic()
            half_character, _ = decoder.getstate()
            reached = offset - len(half_character)
            yield _message({"name": path.name, "fresh": fresh, "cut": is_cut, "text": text, "offset": reached})
        elif time.monotonic() - sent_at > KEEP_ALIVE_S:
            sent_at = time.monotonic()
            yield _STILL_HERE
        await asyncio.sleep(_FILE_POLL_S)
        if (newer := latest()) != path:
            path, offset = newer, -1
