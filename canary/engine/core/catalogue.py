"""An attempt's tool catalogue: the taps' reports, as bounded records."""

import re
from typing import Any

import msgspec

from canary.engine.core import events as ev
from canary.engine.core.masking import Secrets
from canary.engine.core.text import excerpt

TOOLS_MAX = 128
DESCRIPTION_BYTES_MAX = 1024

_ENDPOINT = re.compile(
    r"\b[a-z][a-z0-9+.-]{0,20}://\S+|\b(localhost|(\d+\.){3}\d+|[\w-]+(\.[\w-]+){2,}):\d+", re.IGNORECASE
)


class _Report(msgspec.Struct):
    tools: list[tuple[str, str]] | None = None
    first: bool = True
    more: bool = False
    failed: str | None = None


class Catalogue:
    """One server's. A list that is asked for anew replaces the last, and is recorded only if it differs."""

    def __init__(self, secrets: Secrets, **ids: Any) -> None:
        self._secrets = secrets
        self._ids = ids
        self._tools: dict[str, ev.Tool] = {}
        self._count = 0
        self._unfinished = self._failed = False
        self._recorded: ev.AttemptTools | None = None

    def take(self, line: bytes) -> ev.Event | None:
        try:
            report = msgspec.json.decode(line, type=_Report)
        except (ValueError, RecursionError):
            return None
        if report.failed is not None and not self._failed:
            self._failed = True
            cause = excerpt(_ENDPOINT.sub("[url]", self._secrets.mask(report.failed)))
            return ev.ServerFailed(cause=cause, **self._ids)
        if report.tools is None:
            return None
        if report.first:
            self._tools, self._count = {}, 0
        self._count += len(report.tools)
        tools = {name: description for name, description in report.tools if name.strip()}
        self._tools |= {name: self._tool(name, tools[name]) for name in sorted(tools)[:TOOLS_MAX]}
        self._tools = dict(sorted(self._tools.items())[:TOOLS_MAX])
        self._unfinished = report.more
        return None if report.more else self._record()

    def close(self) -> ev.Event | None:
        """An agent that never asked for the last page had the tools of the others."""
        return self._record() if self._unfinished else None

    def _tool(self, name: str, description: str) -> ev.Tool:
        data = self._secrets.mask(description).encode()
        return ev.Tool(name, data[:DESCRIPTION_BYTES_MAX].decode(errors="ignore"), len(data) > DESCRIPTION_BYTES_MAX)

    def _record(self) -> ev.Event | None:
        tools, truncated = list(self._tools.values()), self._unfinished or self._count > len(self._tools)
        record = ev.AttemptTools(tool_count=self._count, tools=tools, tools_truncated=truncated, **self._ids)
        earlier, self._recorded = self._recorded, record
        return None if record == earlier else record
