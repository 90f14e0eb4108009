"""The stub as an MCP client. It speaks JSON-RPC through ops, and so does no I/O itself."""

import itertools
import json
from collections.abc import Generator
from typing import Any, TypeVar

from canary.agents.ops import Listed, Op, ServerCommand, Talk
from canary.history.records import parse

T = TypeVar("T")
Talks = Generator[Op, Any, T]
Table = dict[str, Any]

_PROTOCOL = "2025-06-18"
_LINES_MAX = 1000  # That may come before a reply.
_PAGES_MAX = 10_000


class Client:
    def __init__(self, servers: dict[str, ServerCommand]) -> None:
        self.servers = servers
        self._ids = itertools.count(1)
        # For each server that is up, the notification that goes with its next request.
        self._unsent: dict[str, str] = {}

    def connect(self) -> Talks[dict[str, list[str] | None]]:
        """As the real CLIs do before their first frame."""
        found: dict[str, list[str] | None] = {}
        hello = {
            "protocolVersion": _PROTOCOL,
            "capabilities": {},
            "clientInfo": {"name": "canary-stub", "version": "1"},
        }
        for name in self.servers:
            if (yield from self._request(name, "initialize", hello)) is None:
                yield Listed(name, None)
            else:
                self._unsent[name] = _line(method="notifications/initialized")
            found[name] = yield from self.list_tools(name)
        return found

    def list_tools(self, name: str) -> Talks[list[str] | None]:
        if name not in self._unsent:  # The server is not up.
            return None
        tools: list[tuple[str, str]] = []
        params: Table = {}
        for _ in range(_PAGES_MAX):
            if (result := (yield from self._request(name, "tools/list", params))) is None:
                yield Listed(name, None)
                break
            tools += [
                (str(tool.get("name") or ""), str(tool.get("description") or "")) for tool in _tables(result, "tools")
            ]
            if not result.get("nextCursor"):
                yield Listed(name, tools)
                return [tool_name for tool_name, _ in tools]
            params = {"cursor": result["nextCursor"]}
        return None

    def call_tool(self, name: str, tool: str, arguments: Table) -> Talks[tuple[str, bool]]:
        """What it said, and whether it failed."""
        params = {"name": tool, "arguments": arguments}
        if name not in self._unsent or (result := (yield from self._request(name, "tools/call", params))) is None:
            return f"No such tool available: {name}/{tool}", True
        return "\n".join(str(part.get("text", "")) for part in _tables(result, "content")), bool(result.get("isError"))

    def _request(self, name: str, method: str, params: Table) -> Talks[Table | None]:
        number = next(self._ids)
        text = self._unsent.get(name, "") + _line(id=number, method=method, params=params)
        if name in self._unsent:
            self._unsent[name] = ""
        for _ in range(_LINES_MAX):
            if not (line := (yield Talk(name, self.servers[name], text))):
                break
            message, text = parse(line), ""
            if not isinstance(message, dict):
                continue
            if "method" in message and "id" in message:  # The server's own request.
                refusal = {"error": {"code": -32601, "message": "Method not found"}}
                text = _line(id=message["id"], **({"result": {}} if message["method"] == "ping" else refusal))
            elif message.get("id") == number:
                return message["result"] if isinstance(message.get("result"), dict) else None
        return None


def _line(**fields: object) -> str:
    return json.dumps({"jsonrpc": "2.0", **fields}) + "\n"


def _tables(result: Table, key: str) -> list[Table]:
    return [item for item in result[key] if isinstance(item, dict)] if isinstance(result.get(key), list) else []
