"""What all our routes share: who may call, how an error looks, and how a growing file is sent."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from canary.runplan.core.errors import NextAction, RunplanError

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_CHUNK_BYTES = 1 << 16


class ApiError(RunplanError):
    def __init__(self, status: int, message: str, *next_actions: NextAction | str, **extra: object) -> None:
        super().__init__(message, *next_actions)
        self.status = status
        self.extra = extra
        self.headers: dict[str, str] = {}


def json_response(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(body), status, headers, media_type="application/json")


def error_response(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = ApiError(error.status_code, f"{error.detail.lower()}: no route takes this method and path")
    elif not isinstance(error, ApiError):
        error = ApiError(500, str(error), *(error.next_actions if isinstance(error, RunplanError) else ()))
    body = {"error": error.message, **error.extra, "next_actions": error.next_actions}
    return json_response(body, error.status, error.headers)


def whole_number(text: str | None, name: str) -> int:
    if not re.fullmatch("[0-9]{0,15}", text or ""):
        raise ApiError(400, f"{name} must be a whole number", f"Give one such as {name}=1.")
    return int(text or 0)


async def read_body(request: Request, bytes_max: int) -> bytes:
    """Refused as soon as it is too long, whatever length it announced."""
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > bytes_max:
            raise ApiError(413, f"the body is over {bytes_max} bytes", "Shorten it.")
    return body


def text_file(path: Path) -> Response:
    """The file as long as it is now. It may grow while it is sent."""
    size = path.stat().st_size

    def chunks() -> Iterator[bytes]:
        with path.open("rb") as file:
            while chunk := file.read(min(_CHUNK_BYTES, size - file.tell())):
                yield chunk

    return StreamingResponse(chunks(), media_type="text/plain", headers={"content-length": str(size)})


def application(routes: Sequence[BaseRoute]) -> ASGIApp:
    async def on_error(_: Request, error: Exception) -> Response:
        return error_response(error)

    app = Starlette(routes=routes, exception_handlers=dict.fromkeys((RunplanError, HTTPException, Exception), on_error))
    app.router.redirect_slashes = False

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_inert(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["x-content-type-options"] = "nosniff"  # What an agent wrote must never run as a page.
                headers["cache-control"] = "no-store"
                headers.setdefault("content-security-policy", "default-src 'none'")
            await send(message)

        refusal = _foreign(Headers(scope=scope))
        await (error_response(refusal) if refusal else app)(scope, receive, send_inert)

    return guarded


def _foreign(headers: Headers) -> ApiError | None:
    """A web page can reach loopback, under its own name by DNS rebinding or under ours by a cross-site request."""
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return ApiError(403, "the Host header is not a loopback address", "Call 127.0.0.1 or localhost.")
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return ApiError(403, "the request comes from another origin")
    return None
