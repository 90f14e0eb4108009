"""What stands in for a server's screen: the lines that its log gains, and those of its API that are new."""

import contextlib
import json
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from canary.errors import CannotJudge
from canary.runner.server.requests import PendingRequest, Reply
from canary.runner.workspace.workspace import Workspace
from canary.spec.server import Request, Server
from canary.text.encoding import decode
from canary.text.plain import without_escapes

_NAMES_TROUBLE = re.compile("err|fail|block|cancel|abort|timed?_?out|stall|stuck|kill", re.IGNORECASE)
_VIEWS_EVERY_S = 0.15
_READ_BYTES_MAX = 8 << 20  # Of a log, in one go.


class ServerScreen:
    def __init__(self, server: Server, workspace: Workspace, show: Callable[[str], None]) -> None:
        self.rounds_begun = self.rounds_ended = 0  # Of asking for every view.
        self._server = server
        self._workspace = workspace
        self._show = show
        self._offsets = {path: path.stat().st_size for path in self._logs()}  # An earlier run's lines are no news.
        self._shown: set[str] = set()
        self._waiting: deque[tuple[Request, str | None]] = deque()
        self._pending: PendingRequest | None = None
        self._due = 0.0
        self._problems: dict[int, str | None] = {}  # By view. None once it has given a reply.

    def read_logs(self) -> None:
        for path in self._logs():
            with contextlib.suppress(OSError):  # It may just have been rotated.
                self._read_log(path)

    def _read_log(self, path: Path) -> None:
        with path.open("rb") as file:
            offset = self._offsets.get(path, 0)
            start = file.seek(offset if offset <= os.fstat(file.fileno()).st_size else 0)  # It may have begun afresh.
            data = file.read(_READ_BYTES_MAX)
        whole_lines = data if len(data) == _READ_BYTES_MAX else data[: data.rfind(b"\n") + 1]
        self._offsets[path] = start + len(whole_lines)
        self._show_lines([shown for line in decode(whole_lines, "replace").splitlines() for shown in lines_of(line)])

    def ask_for_views(self) -> None:
        if self._pending and (reply := self._pending.reply(patience_s=self._workspace.profile.max_gap_s / 2)):
            self._take_view(self._server.views.index(self._pending.request), reply)
            self._pending = None
        if self._pending is None and not self._waiting:
            self.rounds_ended = self.rounds_begun
            if time.monotonic() >= self._due:
                self.rounds_begun, self._due = self.rounds_begun + 1, time.monotonic() + _VIEWS_EVERY_S
                self._waiting += (one for view in self._server.views for one in each_time(view, self._workspace))
        if self._pending is None and self._waiting:
            view, task_id = self._waiting.popleft()
            self._pending = PendingRequest(view, self._workspace, task_id)

    def _take_view(self, index: int, reply: Reply) -> None:
        if reply.problem is None:
            self._problems[index] = None
            self.show_reply(reply.text)
        else:
            self._problems.setdefault(index, reply.problem)

    def require_every_view(self) -> None:
        """Or the server would be blamed for what we could not see."""
        for index, problem in self._problems.items():
            if problem:
                raise CannotJudge(f"server.views[{index + 1}] never gave a reply: {problem}. Correct the request.")

    def show_reply(self, text: str) -> None:
        """As a page that is refreshed: what has not changed is not told again."""
        new = [line for line in dict.fromkeys(lines_of(text)) if line not in self._shown]
        self._shown.update(new)
        self._show_lines(new)

    def _show_lines(self, lines: list[str]) -> None:
        if lines:
            self._show("".join(f"{without_escapes(line)}\r\n" for line in lines).encode(errors="replace").decode())

    def _logs(self) -> list[Path]:
        return self._workspace.files_matching(map(self._workspace.render, self._server.log))


def each_time(request: Request, workspace: Workspace) -> list[tuple[Request, str | None]]:
    """With each task's id, if it is made for each."""
    if request.is_for_each_task:
        return [(request, script.id) for script in workspace.scripts]
    return [(request, None)]


def lines_of(text: str) -> list[str]:
    """JSON gives a line for each record, such as `id=a status=failed`, so a task's name is beside its state."""
    try:
        value = json.loads(text)
        return list(_records(value, "")) if isinstance(value, dict | list) else text.splitlines()
    except (ValueError, RecursionError):
        return text.splitlines()


def _records(value: Any, label: str) -> Iterator[str]:
    """`label` is the key under which the value stands, which may be all that tells its state: `"failed": ["a"]`."""
    if isinstance(value, list):
        for item in value:
            yield from _records(item, label)
    elif not isinstance(value, dict):
        yield _on_one_line(f"{label} {value}")
    elif value and all(isinstance(item, dict) for item in value.values()):  # Records by their ids.
        for key, item in value.items():
            yield from _records(item, f"{label} {key}")
    else:
        fields = list(_fields(value))
        if said := [_field(key, item) for key, item in fields if not isinstance(item, list | dict)]:
            yield _on_one_line(" ".join([label, *said]))
        for key, item in fields:
            if isinstance(item, list | dict):
                yield from _records(item, key)


def _fields(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Without those that say nothing, of which `error=None` and `failed=0` would read as a failure."""
    for key, item in record.items():
        if isinstance(item, dict) and not all(isinstance(inner, dict) for inner in item.values()):
            yield from _fields(item)
        elif item or (isinstance(item, int) and not _NAMES_TROUBLE.search(key)):
            yield key, item


def _field(key: str, item: object) -> str:
    return f"not {key}" if item is False else f"{key}={item}"


def _on_one_line(text: str) -> str:
    return " ".join(text.split())
