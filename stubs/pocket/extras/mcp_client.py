"""Asks an MCP server on stdio for its tools."""

import contextlib
import json
import subprocess
import threading
from typing import Any

_PATIENCE_S = 30
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "pocket", "version": "1"}}


def list_tools(command: list[str]) -> dict[str, str] | None:
    """Each tool's description by its name, or None if the server does not answer."""
    pipe = subprocess.PIPE
    with (
        contextlib.suppress(OSError, ValueError, LookupError),
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server,
    ):
        timer = threading.Timer(_PATIENCE_S, server.kill)
        timer.start()
        try:
            return _read_every_page(server)
        finally:
            timer.cancel()
            server.kill()
    return None


def _read_every_page(server: subprocess.Popen[bytes]) -> dict[str, str]:
    _request(server, 0, "initialize", _HELLO)
    _send(server, {"method": "notifications/initialized"})
    pages = [_request(server, 1, "tools/list", {})]
    while cursor := pages[-1].get("nextCursor"):
        pages.append(_request(server, len(pages) + 1, "tools/list", {"cursor": cursor}))
    return {tool["name"]: tool.get("description", "") for page in pages for tool in page["tools"]}


def _request(server: subprocess.Popen[bytes], number: int, method: str, params: object) -> Any:
    assert server.stdout
    _send(server, {"id": number, "method": method, "params": params})
    while True:
        message = json.loads(server.stdout.readline())
        if message.get("id") == number:
            return message["result"]


def _send(server: subprocess.Popen[bytes], message: dict[str, object]) -> None:
    assert server.stdin
    server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    server.stdin.flush()
