"""Makes a request of a server without waiting for it: the server may answer only once a stub has."""

import itertools
import math
import os
import time
from pathlib import Path

import msgspec

from canary.runner.clock.case_clock import wake_the_runner
from canary.runner.fetch_cache import FETCH_BYTES_MAX
from canary.runner.workspace.workspace import Workspace
from canary.spec.server import Request
from canary.text import user_regex
from canary.text.encoding import decode

_NUMBERS = itertools.count(1)


class Reply(msgspec.Struct, frozen=True):
    text: str = ""
    problem: str | None = None


class PendingRequest:
    """A fork of ours makes it, and leaves the reply in a file."""

    def __init__(self, request: Request, workspace: Workspace, task_id: str | None) -> None:
        self.request = request
        self._began = time.monotonic()
        self._matches = request.matches
        self._file = workspace.scratch / f"reply-{next(_NUMBERS)}"
        argv = workspace.command(request.argv, task_id) if request.argv else []
        url, body = (workspace.render(text or "", task_id) for text in (request.url, request.body))
        headers = {name: workspace.render(value, task_id) for name, value in request.headers.items()}
        if os.fork() == 0:  # Safe here: a case's process has one thread.
            try:
                method = request.method or ("post" if body else "get")
                reply = _run(argv, workspace, self._file) if argv else _send(method, url, headers, body)
                (draft := self._file.with_suffix(".part")).write_bytes(msgspec.json.encode(reply))
                draft.rename(self._file)
                wake_the_runner()
            finally:
                os._exit(0)

    def reply(self, patience_s: float = math.inf) -> Reply | None:
        """None until it is there. It is given once."""
        if not self._file.exists():
            is_late = time.monotonic() > self._began + patience_s
            return Reply(problem=f"no reply in {patience_s:g} s") if is_late else None
        reply = msgspec.json.decode(self._file.read_bytes(), type=Reply)
        self._file.unlink()
        wake_the_runner()  # The next request may be due at once.
        if reply.problem is None and self._matches and not user_regex.search(self._matches, reply.text, multiline=True):
            return Reply(reply.text, f"its reply lacks '{self._matches}'")
        return reply


def _run(argv: list[str], workspace: Workspace, file: Path) -> Reply:
    log = file.with_suffix(".log")
    try:
        code = workspace.run_logged(argv, log, workspace.env).returncode
    except OSError as error:
        return Reply(problem=str(error))
    text = decode(log.read_bytes()[-FETCH_BYTES_MAX:], "replace")
    log.unlink()
    return Reply(text, f"it exited {code}" if code else None)


def _send(method: str, url: str, headers: dict[str, str], body: str) -> Reply:
    import requests

    usual = {"Content-Type": "application/json"} if body.lstrip().startswith(("{", "[")) else {}
    with requests.Session() as session:
        session.trust_env = False
        try:
            sent = session.request(method, url, headers=usual | headers, data=body.encode(), allow_redirects=False)
        except requests.ConnectionError:
            return Reply(problem="no connection")
        except (requests.RequestException, ValueError) as error:
            return Reply(problem=str(error))
    return Reply(decode(sent.content[:FETCH_BYTES_MAX], "replace"), None if sent.ok else f"HTTP {sent.status_code}")
