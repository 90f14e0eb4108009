"""The API of a live run. Reading needs no token; stopping the run does. No route can approve a spend."""

import asyncio
import concurrent.futures
import functools
import hmac
import os

import psutil
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from canary.runplan.core.errors import RunplanError
from canary.runplan.core.messages import Annotate, Interrupt
from canary.runplan.core.records.events import Event
from canary.runplan.host.reader import RunReader
from canary.runplan.host.session import Session
from canary.runplan.web.feeds import board_route
from canary.runplan.web.http import ApiError, application, json_response
from canary.runplan.web.stream import AppendNotifier, socket_route, stream_route
from canary.runplan.web.views import transcript, view_routes
from canary.runplan.web.window import Note, viewer_name, window_routes

_NOTE_WAIT_S = 5.0
_STREAMS_WAIT_S = 1.0
_KEY_CHARS_MAX = 128
# What the journal says has stopped the run, by the request's `from`.
_STOPPED_BY = {"page": "the Stop button on its page", "command": "runplan stop"}


def control_app(session: Session) -> ASGIApp:
    reader, notifier = RunReader(session.folder), AppendNotifier()
    session.host.on_append = notifier.notify
    session.before_exit = lambda: notifier.wait_for_streams_to_end(_STREAMS_WAIT_S)

    def find(run_id: str) -> RunReader:
        if run_id not in (session.folder.id, "current"):
            raise ApiError(404, f"there is no run {run_id!r} here", f"This is run {session.folder.id}.")
        return reader

    async def stop(request: Request) -> Response:
        find(request.path_params["run"])
        _check_token(session, request)
        reason = _STOPPED_BY.get(request.query_params.get("from", ""), "a request to the API")
        session.host.post(Interrupt(reason))
        return json_response({"stopping": True}, 202)

    return application(
        [
            Route("/tasks/{task:path}/transcript", lambda request: transcript(reader, request)),
            Route("/runs/{run}/stop", stop, methods=["POST"]),
            stream_route(find, notifier),
            socket_route(find, notifier),
            board_route(find, notifier),
            *view_routes(find),
            *window_routes(find, functools.partial(_record_note, session)),
        ]
    )


def _check_token(session: Session, request: Request) -> None:
    given = request.headers.get("authorization", "").encode()
    if not hmac.compare_digest(given, f"Bearer {session.control.token}".encode()):
        raise ApiError(401, "this needs the run's control token", "Go through `runplan serve`, which holds it.")


async def _record_note(session: Session, request: Request, note: Note) -> Event:
    author = viewer_name(note.author)
    if "authorization" in request.headers:
        _check_token(session, request)
        author = f"user:{psutil.Process().username()}"
    key = request.headers.get("idempotency-key")
    if key and len(key) > _KEY_CHARS_MAX:
        raise ApiError(400, f"the Idempotency-Key is over {_KEY_CHARS_MAX} characters", "Shorten it.")
    answer: concurrent.futures.Future[Event | RunplanError] = concurrent.futures.Future()
    answer.set_running_or_notify_cancel()  # So that our timeout cannot cancel it under the loop's hands.
    session.host.annotate(Annotate(os.urandom(8).hex(), author, note.text, note.about, key), answer.set_result)
    try:
        outcome = await asyncio.wait_for(asyncio.wrap_future(answer), _NOTE_WAIT_S)
    except TimeoutError:
        raise ApiError(503, "the run did not take the note", "See whether it has ended.") from None
    if isinstance(outcome, RunplanError):
        raise ApiError(409, outcome.message, "Use a new Idempotency-Key for a new note.")
    return outcome
