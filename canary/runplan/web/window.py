"""The live window: viewers replay a run's events and pin notes to it. Off, it does not exist."""

import math
import re
import time
from collections.abc import Awaitable, Callable

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from canary.runplan.core.records.events import Event
from canary.runplan.core.text import decode_text
from canary.runplan.host.reader import RunReader
from canary.runplan.web.http import ApiError, json_response, read_body
from canary.runplan.web.views import Find, events_page

NOTE_BYTES_MAX = 4096
BODY_BYTES_MAX = 16384

# Names a note's author and puts it in the journal.
Record = Callable[[Request, "Note"], Awaitable[Event]]


class Note(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    text: str
    about: str | None = None
    author: str | None = None


class TokenBucket:
    """A token bucket. Every caller is on loopback, so there is one for each route and not for each address."""

    def __init__(self, burst: int, per_s: float) -> None:
        self._burst, self._per_s = burst, per_s
        self._tokens, self._at = float(burst), time.monotonic()

    def take(self) -> None:
        now = time.monotonic()
        self._tokens, self._at = min(self._burst, self._tokens + (now - self._at) * self._per_s), now
        if self._tokens < 1:
            wait_s = math.ceil((1 - self._tokens) / self._per_s)
            error = ApiError(429, "too many requests", f"Try again in {wait_s} s.")
            error.headers["retry-after"] = str(wait_s)
            raise error
        self._tokens -= 1


def note_in(body: bytes) -> Note:
    try:
        note = msgspec.json.decode(decode_text(body), type=Note)
    except (ValueError, RecursionError) as error:
        raise ApiError(400, f"the body is not a note: {error}", 'Send a JSON object: {"text": "..."}.') from None
    if not note.text.strip():
        raise ApiError(400, "the note is empty", "Give it a text.")
    if len((note.text + (note.about or "")).encode()) > NOTE_BYTES_MAX:
        raise ApiError(413, f"the note is over {NOTE_BYTES_MAX} bytes", "Shorten it.")
    return note


def viewer_name(claimed: str | None) -> str:
    """No colon and no look-alike letters, so that it cannot be read as anyone but a viewer."""
    return "viewer:" + (re.sub(r"[^A-Za-z0-9_.-]+", "-", claimed or "").strip("-")[:32] or "anonymous")


def window_routes(find: Find, record: Record) -> list[Route]:
    replays, notes = TokenBucket(burst=60, per_s=5), TokenBucket(burst=30, per_s=1)

    def open_window(request: Request) -> RunReader:
        reader = find(request.path_params["run"])
        with reader.current() as (view, alive):
            if not view.capabilities(alive)["liveWindow"]:
                raise ApiError(404, "the live window is off", "Start the run with --live-window.")
        return reader

    async def events(request: Request) -> Response:
        reader = await run_in_threadpool(open_window, request)
        replays.take()
        return await run_in_threadpool(events_page, reader, request)

    async def annotate(request: Request) -> Response:
        await run_in_threadpool(open_window, request)
        notes.take()
        note = note_in(await read_body(request, BODY_BYTES_MAX))
        return json_response(await record(request, note), 201)

    return [Route("/live/{run}/events", events), Route("/live/{run}/annotate", annotate, methods=["POST"])]
