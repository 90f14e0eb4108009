"""`POST /ingest`: where instrumented code sends its events. It listens on loopback, and on a Unix socket for cases."""

import re
import socket
import sqlite3
import threading
import time
from typing import Annotated

import msgspec
import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from canary.probe.replies import Next, ProbeError, cut
from canary.probe.store import STATUS, Level, Log, Store
from canary.runner.workspace.scratch import GuardedScratch
from canary.text.encoding import decode

BATCH_MAX = 500
BODY_BYTES_MAX = 4 << 20
MESSAGE_CHARS_MAX = 4000
DATA_BYTES_MAX = 8000
DATA_DEPTH_MAX = 50

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_CONTRACT = Next("Read the contract.", "instrumentation_get_contract")
_LEVELS: dict[str, Level] = {"debug": "debug", "info": "info", "warn": "warn", "error": "error"}
_LEVELS |= {"trace": "debug", "warning": "warn", "critical": "error", "fatal": "error"}

Name = Annotated[str, msgspec.Meta(max_length=300)]


class PostedEvent(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    execution_id: Name
    message: str
    level: Name = "info"
    hypothesis_id: Name | None = None
    data: msgspec.Raw = msgspec.field(default_factory=lambda: msgspec.Raw(b"null"))
    source: Name | None = None
    ts: Annotated[float, msgspec.Meta(ge=1e12, le=1e13)] | None = None

    def as_log(self, now_ms: int) -> Log:
        if (level := _LEVELS.get(self.level.lower())) is None:
            raise ValueError(f"the level {self.level!r} is none of debug, info, warn and error")
        at_ms, message, data = int(self.ts or now_ms), cut(self.message, MESSAGE_CHARS_MAX), data_of(bytes(self.data))
        source, hypothesis = self.source or None, self.hypothesis_id or None
        return Log(self.execution_id, at_ms, "probe", level, message, data, source, hypothesis)


_DECODER: msgspec.json.Decoder[PostedEvent | list[PostedEvent]] = msgspec.json.Decoder(PostedEvent | list[PostedEvent])


def logs_in(body: bytes) -> list[Log]:
    try:
        sent = _DECODER.decode(decode(body))
        events = sent if isinstance(sent, list) else [sent]
        if not 0 < len(events) <= BATCH_MAX:
            problem = f"a batch holds from 1 to {BATCH_MAX} events, not {len(events)}"
            raise ProbeError(problem, _CONTRACT, status=413 if events else 400)
        now_ms = time.time_ns() // 1_000_000
        return [event.as_log(now_ms) for event in events]
    except (ValueError, RecursionError) as error:
        raise ProbeError(f"the body is not an event or a list of events: {error}", _CONTRACT) from None


def data_of(raw: bytes) -> str | None:
    """JSON that is too long or too deep to hand back is kept as a string."""
    text = raw.decode()
    may_be_too_deep = text.count("[") + text.count("{") > DATA_DEPTH_MAX
    if len(raw) > DATA_BYTES_MAX or (may_be_too_deep and _depth(text) > DATA_DEPTH_MAX):
        return msgspec.json.encode(cut(text, DATA_BYTES_MAX // 4)).decode()
    return None if text == "null" else text


def _depth(text: str) -> int:
    depth = deepest = 0
    for token in re.findall(r'"(?:[^"\\]|\\.)*"|[][{}]', text):
        if token in ("[", "{"):
            depth += 1
        elif token in ("]", "}"):
            depth -= 1
        deepest = max(deepest, depth)
    return deepest


class Ingest:
    def __init__(self, store: Store, port: int) -> None:
        try:
            loopback = socket.create_server(("127.0.0.1", port), backlog=512)
        except OSError as error:
            anywhere = Next("Take any free port.", "probe_server_start", {"port": 0})
            raise ProbeError(f"cannot listen on 127.0.0.1:{port}: {error.strerror}", anywhere) from None
        loopback.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = loopback.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.accepted = self.refused = 0
        self.last_refusal: str | None = None  # A fire-and-forget sender never sees why.
        self._store = store
        self._scratch = GuardedScratch()
        self.socket_path = str(self._scratch.path / "ingest")
        listeners = [loopback, socket.create_server(self.socket_path, family=socket.AF_UNIX, backlog=512)]
        config = uvicorn.Config(
            self,
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=(listeners,), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._scratch.remove()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            logs = logs_in(await _body(Request(scope, receive)))
            try:
                self._store.add_logs(logs)
            except sqlite3.Error as error:
                raise ProbeError(f"nothing of this batch was stored: {error}", STATUS, status=503) from None
            self.accepted += len(logs)
            status, body = 200, {"accepted": len(logs)}
        except ProbeError as error:
            self.refused, self.last_refusal = self.refused + 1, error.body["error"]
            status, body = error.status, error.body
        except ClientDisconnect:
            return
        await Response(msgspec.json.encode(body), status, media_type="application/json")(scope, receive, send)


async def _body(request: Request) -> bytes:
    """A web page can reach loopback too, and always says where it is from."""
    if not _LOOPBACK.fullmatch(request.headers.get("host", "")):
        raise ProbeError("the Host header is not a loopback address", _CONTRACT, status=403)
    if not _LOOPBACK.fullmatch(re.sub("^https?://", "", request.headers.get("origin", "localhost"))):
        raise ProbeError("the request comes from a foreign origin", _CONTRACT, status=403)
    if request.scope["path"] != "/ingest":
        raise ProbeError("the only route is POST /ingest", _CONTRACT, status=404)
    if request.method != "POST":
        raise ProbeError("the only route is POST /ingest", _CONTRACT, status=405)
    body = bytearray()
    async for chunk in request.stream():
        if len(body) + len(chunk) > BODY_BYTES_MAX:
            raise ProbeError(f"the body is over {BODY_BYTES_MAX >> 20} MiB", _CONTRACT, status=413)
        body += chunk
    return bytes(body)
