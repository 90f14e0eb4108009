"""The API of a live run."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from canary.engine.host.runs import RunFolder
from canary.engine.web.http import application, text_file
from canary.engine.web.transcripts import find_log


def control_app(folder: RunFolder) -> ASGIApp:
    async def transcript(request: Request) -> Response:
        return text_file(find_log(folder.path, request.path_params["task"], request.query_params.get("phase")))

    return application([Route("/tasks/{task:path}/transcript", transcript)])
