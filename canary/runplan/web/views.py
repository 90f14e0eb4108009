"""The routes that read a run. A live run serves its own, and the collector serves those of runs that have ended."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import PurePath

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from canary.runplan.core.inputs.plan import is_id
from canary.runplan.core.records.phases import beside
from canary.runplan.core.settlement import settle
from canary.runplan.core.views.projections import SegmentStatus, View
from canary.runplan.host.dead_runs import leftovers_of
from canary.runplan.host.reader import RunReader
from canary.runplan.web.http import ApiError, json_response, text_file, whole_number
from canary.runplan.web.transcripts import find_log

EVENTS_MAX = 1000

# Gives the reader of the run with this id, or raises a 404.
Find = Callable[[str], RunReader]

PROJECTIONS: dict[str, Callable[[View, bool], object]] = {
    "timeline": lambda view, alive: view.timeline(alive),
    "attempts": lambda view, alive: view.timeline(alive, attempts_only=True),
    "decisions": lambda view, _: view.decisions,
    "ratelimits": lambda view, _: view.rate_limits,
    "gates": lambda view, _: view.gates,
    "approvals": lambda view, _: view.approvals(),
    "processes": lambda view, alive: view.processes(round(time.time() * 1000), alive),
    "usage": lambda view, _: view.usage(),
    "capabilities": lambda view, alive: view.capabilities(alive),
}

_WHY_NO_REPLY: dict[SegmentStatus, str] = {
    "running": "it is running",
    "lost": "it is lost, since runplan died during the attempt",
    "failed": "the agent ended without one",
    "done": "its file is gone",
}


def run_of_attempt(attempt_id: str) -> str:
    return attempt_id.partition(".")[0]


def events_page(reader: RunReader, request: Request) -> Response:
    since, limit = (whole_number(request.query_params.get(name), name) for name in ("since", "limit"))
    return json_response(reader.events(since, min(limit or EVENTS_MAX, EVENTS_MAX))[0])


def transcript(reader: RunReader, request: Request) -> Response:
    return text_file(find_log(reader.folder.path, request.path_params["task"], request.query_params.get("phase")))


def _status(reader: RunReader, _: Request) -> Response:
    with reader.current() as (view, alive):
        leftovers = leftovers_of(reader.folder, view.run, alive)
        settlement = msgspec.to_builtins(
            settle(view.run, alive=alive, resume=reader.folder.resume, leftovers=leftovers)
        )
        return json_response({**settlement, "seq": view.run.seq, "capabilities": view.capabilities(alive)})


def _projection(name: str, reader: RunReader, _: Request) -> Response:
    with reader.current() as (view, alive):
        return json_response(PROJECTIONS[name](view, alive))


def _attempt_file(find: Find, part: str, request: Request) -> Response:
    attempt_id = request.path_params["attempt"]
    reader = find(run_of_attempt(attempt_id))
    with reader.current() as (view, alive):
        task_id = attempt_id.partition(".")[2].rpartition(".")[0]
        attempt = view.attempts.get((task_id, attempt_id))
    if attempt is None or not attempt.log_path or not is_id(task_id):
        raise ApiError(404, f"there is no attempt {attempt_id!r}", f"See /runs/{reader.folder.id}/attempts.")
    # By name within the run's folder, which may have been moved since the path was recorded.
    path = reader.folder.path / "logs" / task_id / beside(PurePath(attempt.log_path).name, part)
    if not path.is_file():
        advice = f"Read /runs/{reader.folder.id}/tasks/{task_id}/transcript."
        status = "lost" if attempt.status == "running" and not alive else attempt.status
        why = _WHY_NO_REPLY[status] if part == "reply" else "its file is gone"
        raise ApiError(404, f"attempt {attempt_id} has no {part}: {why}", advice)
    return text_file(path)


def view_routes(find: Find) -> list[Route]:
    def of_run(respond: Callable[[RunReader, Request], Response]) -> Callable[[Request], Response]:
        return lambda request: respond(find(request.path_params["run"]), request)

    return [
        Route("/runs/{run}", of_run(_status)),
        Route("/runs/{run}/events", of_run(events_page)),
        Route("/runs/{run}/tasks/{task:path}/transcript", of_run(transcript)),
        *(Route(f"/runs/{{run}}/{name}", of_run(partial(_projection, name))) for name in PROJECTIONS),
        *(Route(f"/attempts/{{attempt}}/{part}", partial(_attempt_file, find, part)) for part in ("prompt", "reply")),
    ]
