"""The collector: one address for all the runs of a folder.

A request on its allowlist goes to the run's own process if that is alive, and is otherwise answered from the journal.
"""

import asyncio
import functools
import re
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from canary.runplan.core.context import command_for
from canary.runplan.core.errors import NextAction, RunplanError
from canary.runplan.core.inputs.plan import is_id
from canary.runplan.core.records.events import Event
from canary.runplan.core.records.state import Run
from canary.runplan.core.settlement import STILL_WORKING, has_died, settle
from canary.runplan.core.views.board import headline
from canary.runplan.host import control_file, dead_runs, leftovers, runs
from canary.runplan.host.journal import has_writer
from canary.runplan.host.reader import RunReader
from canary.runplan.web import upstream
from canary.runplan.web.feeds import board_route, changes, follow_route, phases_route
from canary.runplan.web.http import ApiError, application, json_response, read_body
from canary.runplan.web.pages import PAGE_ROUTES
from canary.runplan.web.stream import AppendNotifier, socket_route, stream_route
from canary.runplan.web.views import PROJECTIONS, run_of_attempt, view_routes
from canary.runplan.web.window import BODY_BYTES_MAX, Note, window_routes

_ID = r"[^\W_][\w.-]*"
_RUN = rf"(?P<run>{_ID})"
ALLOWED = [
    (
        "GET",
        re.compile(
            rf"/runs/{_RUN}(/({'|'.join([*PROJECTIONS, 'events', 'stream', 'board'])}|tasks/{_ID}/transcript))?"
        ),
    ),
    ("GET", re.compile(rf"/attempts/(?P<attempt>{_ID})/(prompt|reply)")),
    ("GET", re.compile(rf"/live/{_RUN}/events")),
    ("POST", re.compile(rf"/live/{_RUN}/annotate")),
    ("POST", re.compile(rf"/runs/{_RUN}/stop")),
]

_READERS_KEPT = 16
_RELAYS_MAX = 256


def allowed_run(method: str, path: str) -> str:
    """The run that an allowed request is about. Everything else is denied."""
    for allowed_method, pattern in ALLOWED:
        if method == allowed_method and (match := pattern.fullmatch(path)):
            return match.groupdict().get("run") or run_of_attempt(match["attempt"])
    raise ApiError(404, "the collector has no such route", "See /runs for the runs.")


class _Row(NamedTuple):
    """A run in the list of runs."""

    fields: dict[str, object]
    has_died: bool = False


def _row(folder: runs.RunFolder, run: Run, alive: bool) -> _Row:
    settlement = settle(run, alive=alive)
    fields = {"runId": folder.id, "status": settlement.status, "summary": settlement.summary}
    return _Row({**fields, **headline(run, settlement, alive)}, has_died(run, alive))


class _Collector:
    def __init__(self, runs_dir: Path) -> None:
        self._runs_dir = runs_dir.absolute()
        self._reader = functools.lru_cache(_READERS_KEPT)(RunReader)
        self._summary = functools.lru_cache(4096)(self._summarise)
        self._relays = ThreadPoolExecutor(_RELAYS_MAX)  # Each open stream waits in a thread, apart from the requests'.
        self._from_journal = Router(
            [
                Route("/runs/{run}/stop", self._ended, methods=["POST"]),
                stream_route(self.find, AppendNotifier()),
                board_route(self.find, None),
                *view_routes(self.find),
                *window_routes(self.find, self._no_note),
            ]
        )

    def _folder(self, run_id: str) -> runs.RunFolder:
        folder = runs.RunFolder(self._runs_dir / run_id)
        if not is_id(run_id) or not folder.journal.is_file():
            raise ApiError(404, f"there is no run {run_id!r}", "See /runs for the runs.")
        return folder

    def find(self, run_id: str) -> RunReader:
        return self._reader(self._folder(run_id))

    def _ended(self, request: Request) -> Response:
        folder = self._folder(request.path_params["run"])
        if leftovers.has_processes(folder.id):
            raise ApiError(
                409, f"run {folder.id} has no runplan process, and {STILL_WORKING}", dead_runs.stop_action(folder)
            )
        raise ApiError(409, f"run {folder.id} is not running")

    async def _no_note(self, request: Request, _: Note) -> Event:
        raise ApiError(409, f"run {request.path_params['run']} has ended, and takes no more notes")

    def list_runs(self) -> list[dict[str, object]]:
        rows = {
            folder.id: self._summary(folder, folder.journal.stat().st_size, has_writer(folder.journal))
            for folder in reversed(runs.all_runs(self._runs_dir))
        }
        dead = {run_id for run_id, row in rows.items() if row.has_died}
        still_working = leftovers.runs_with_processes(dead) if dead else set()
        return [
            {**row.fields, "warning": STILL_WORKING if run_id in still_working else None}
            for run_id, row in rows.items()
        ]

    def _summarise(self, folder: runs.RunFolder, _size: int, alive: bool) -> _Row:
        try:
            if not alive:
                return _row(folder, folder.fold()[0], alive)
            # Its journal grows, so it is followed and not folded anew.
            with self._reader(folder).current() as (view, alive):
                return _row(folder, view.run, alive)
        except RunplanError as error:  # One damaged journal must not hide the other runs.
            unknown = {"status": None, "state": None, "progress": None, "waitingTasks": None}
            return _Row({"runId": folder.id, "summary": error.message, **unknown})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        folder = self._folder(allowed_run(request.method, scope["path"]))
        response = await self._relay(request, folder) if has_writer(folder.journal) else None
        await (response or self._from_journal)(scope, receive, send)

    async def _relay(self, request: Request, folder: runs.RunFolder) -> Response | None:
        """None if the run turns out to have ended."""
        ask = NextAction("See how it stands.", command_for(str(self._runs_dir), "status", folder.id))
        body = await read_body(request, BODY_BYTES_MAX) if request.method == "POST" else b""
        path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
        try:
            if (control := control_file.read(folder)) is None:
                raise ApiError(502, "the run is starting or ending, and has no address", ask)
            call = (control, request.method, f"{quote(path)}?{query}", request.headers, body, path.startswith("/live/"))
            relayed = await run_in_threadpool(upstream.relay, *call, ask)
        except ApiError:
            if request.method == "GET" and await run_in_threadpool(self._has_ended, folder):
                return None
            raise
        return StreamingResponse(self._pump(relayed.body), relayed.status, relayed.headers)

    def _has_ended(self, folder: runs.RunFolder) -> bool:
        with self._reader(folder).current() as (view, alive):
            return view.run.finished or not alive

    async def _pump(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        loop = asyncio.get_running_loop()
        while (chunk := await loop.run_in_executor(self._relays, lambda: next(chunks, None))) is not None:
            yield chunk


def collector_app(runs_dir: Path) -> ASGIApp:
    collector = _Collector(runs_dir)
    return application(
        [
            *PAGE_ROUTES,
            Route("/runs", lambda _: json_response(collector.list_runs())),
            Route("/stream", lambda _: changes(collector.list_runs)),
            socket_route(collector.find, None),
            follow_route(collector.find),
            phases_route(collector.find),
            Route("/{_:path}", collector),
        ]
    )
