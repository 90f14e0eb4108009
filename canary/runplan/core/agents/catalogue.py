"""An attempt's MCP tools: the taps' reports, as bounded records."""

import re
from typing import Any

import msgspec

from canary.runplan.core.records import events as ev
from canary.runplan.core.records.masking import Secrets
from canary.runplan.core.text import excerpt

TOOLS_MAX = 128
DESCRIPTION_BYTES_MAX = 1024
RECONNECT_MS = 3000  # A client whose probe ended the server starts it again at once. This allows for a busy machine.

_ENDPOINT = re.compile(
    r"\b[a-z][a-z0-9+.-]{0,20}://\S+|\b(localhost|(\d+\.){3}\d+|[\w-]+(\.[\w-]+){2,}):\d+", re.IGNORECASE
)


class _Report(msgspec.Struct):
    tools: list[tuple[str, str]] | None = None
    first: bool = True
    more: bool = False
    failed: str | None = None
    probe_failed: str | None = None  # A failure, unless the agent connects again.
    exited: bool = False
    connected: bool = False  # A connection got past the probe, or did without one. It will report its own failure.


class Catalogue:
    """One server's. A list that is asked for anew replaces the last, and is recorded only if it differs."""

    def __init__(self, secrets: Secrets, **ids: Any) -> None:
        self._secrets = secrets
        self._ids = ids
        self._tools: dict[str, ev.Tool] = {}
        self._count = 0
        self._unfinished = self._failed = False
        self._recorded: ev.AttemptTools | None = None
        self._connected = False
        self._probe: _Report | None = None  # One that failed.
        self._reconnect_by_ms: int | None = None

    def take(self, line: bytes) -> ev.Event | None:
        try:
            report = msgspec.json.decode(line, type=_Report)
        except (ValueError, RecursionError):
            return None
        if report.failed is not None:
            return self._fail(report.failed)
        if report.probe_failed is not None:
            self._probe = report
        self._connected |= report.connected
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

    def on_tick(self, now_ms: int) -> ev.Event | None:
        """A server that exited on the probe is dead if the agent does not start it again."""
        if self._probe is None or not self._probe.exited:
            return None
        if self._reconnect_by_ms is None:
            self._reconnect_by_ms = now_ms + RECONNECT_MS
        return self._fail_by_probe() if now_ms >= self._reconnect_by_ms else None

    def close(self) -> ev.Event | None:
        """An agent that never asked for the last page had the tools of the others."""
        return self._record() if self._unfinished else self._fail_by_probe()

    def _fail_by_probe(self) -> ev.Event | None:
        if self._probe is None or self._connected:
            return None
        return self._fail(self._probe.probe_failed or "")

    def _fail(self, cause: str) -> ev.Event | None:
        if self._failed:
            return None
        self._failed = True
        return ev.ServerFailed(cause=excerpt(_ENDPOINT.sub("[url]", self._secrets.mask(cause))), **self._ids)

    def _tool(self, name: str, description: str) -> ev.Tool:
        data = self._secrets.mask(description).encode()
        return ev.Tool(name, data[:DESCRIPTION_BYTES_MAX].decode(errors="ignore"), len(data) > DESCRIPTION_BYTES_MAX)

    def _record(self) -> ev.Event | None:
        tools, truncated = list(self._tools.values()), self._unfinished or self._count > len(self._tools)
        record = ev.AttemptTools(tool_count=self._count, tools=tools, tools_truncated=truncated, **self._ids)
        earlier, self._recorded = self._recorded, record
        return None if record == earlier else record
