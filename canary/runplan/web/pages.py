"""The files of /plans. They are the same for every run: all that an agent wrote reaches the page as JSON."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from canary.runplan.web.http import ApiError

_STATIC = Path(__file__).parent / "static"
_SHARED_WITH_REPORT = [Path(__file__).parents[2] / name for name in ("theme.css", "buttons.js")]
_FILES = {path.name: path for path in (*_STATIC.iterdir(), *_SHARED_WITH_REPORT)}
_TYPES = {".css": "text/css", ".js": "text/javascript"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


def _page(_: Request) -> Response:
    return Response(
        _FILES["plans.html"].read_bytes(), headers={"content-security-policy": _POLICY}, media_type="text/html"
    )


def _static(request: Request) -> Response:
    path = _FILES.get(request.path_params["name"])
    if path is None or path.suffix not in _TYPES:
        raise ApiError(404, "there is no such file", "Open /plans.")
    return Response(path.read_bytes(), media_type=_TYPES[path.suffix])


PAGE_ROUTES = [
    Route("/", lambda _: RedirectResponse("/plans")),
    *(Route(path, _page) for path in ("/plans", "/plans/{run:path}")),
    Route("/static/{name}", _static),
]
