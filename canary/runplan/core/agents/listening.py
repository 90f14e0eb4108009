"""Listens to the talk between an agent and one MCP server, and reports only names, descriptions and failure.

It runs in the tap, which starts once for each server of each attempt, so it imports nothing heavy.
"""

import json
from typing import Any

from canary.runplan.core.text import encodable

NAME_CHARS_MAX = 1024
DESCRIPTION_CHARS_MAX = 4096  # More than is kept, so that a secret is masked before the cut can split it.

# A newer client asks this first. An older server refuses it, ignores it or exits, and the client then tries
# `initialize`, often on a new process and so through a new tap.
_PROBE = "server/discover"


def _parse(line: bytes) -> list[dict[str, Any]]:
    try:
        body = json.loads(line)
    except (ValueError, RecursionError):
        return []
    batch = body if isinstance(body, list) else [body]
    return [message for message in batch if isinstance(message, dict)]


def _report(**fields: object) -> bytes:
    return json.dumps(fields).encode() + b"\n"


class McpObserver:
    def __init__(self) -> None:
        self._asked: dict[str, tuple[str, bool]] = {}  # By request id: its method, and whether it had a cursor.
        self._answered = False
        self._probed = False
        self._past_probe = False  # Whether the agent has asked for anything else.

    def from_agent(self, line: bytes) -> bytes:
        """The reports that this line gives rise to."""
        reports = b""
        for message in _parse(line):
            if "method" not in message or "id" not in message:
                continue
            method, params = message["method"], message.get("params")
            if method == _PROBE:
                self._probed = True
                continue
            if not self._probed and not self._past_probe:
                reports += _report(connected=True)
            self._past_probe = True
            if method in ("initialize", "tools/list"):
                self._asked[repr(message["id"])] = method, isinstance(params, dict) and params.get("cursor") is not None
        return reports

    def from_server(self, line: bytes) -> bytes:
        """The reports that this line gives rise to."""
        if self._answered and not self._asked:
            return b""  # No reply of interest is due, and a tool's result may be long to parse.
        reports = b""
        for message in _parse(line):
            if self._probed and not self._answered and "result" in message:
                reports += _report(connected=True)
            self._answered |= "result" in message
            if "method" in message or not (asked := self._asked.pop(repr(message.get("id")), None)):
                continue
            result, error = message.get("result"), message.get("error")
            if not isinstance(result, dict):
                said = error.get("message") if isinstance(error, dict) else error
                reports += failure(f"it refused {asked[0]}: {said}")
            elif asked[0] == "tools/list":
                tools = result["tools"] if isinstance(result.get("tools"), list) else []
                more = bool(result.get("nextCursor"))
                reports += _report(tools=[_entry(tool) for tool in tools], first=not asked[1], more=more)
        return reports

    def ended(self, how: str | None, last_words: str) -> bytes:
        """`how` it ended by itself; or None if the agent let it go."""
        was_asked = self._probed or self._past_probe
        if how is None and (self._answered or not was_asked):
            return b""
        cause = how or "it had not answered when the agent gave it up"
        if how is None and not self._past_probe:
            cause = f"it did not accept {_PROBE}, and the agent asked it nothing else"
        cause = f"{cause}: {last_words}" if last_words else cause
        # The probe may have been the trouble. Only runplan can see whether the agent connects again.
        if self._probed and not self._answered and (how or not self._past_probe):
            return _report(probe_failed=cause[:DESCRIPTION_CHARS_MAX], exited=how is not None)
        return failure(cause)


def failure(cause: str) -> bytes:
    return _report(failed=cause[:DESCRIPTION_CHARS_MAX])


def _entry(tool: object) -> list[str]:
    fields = tool if isinstance(tool, dict) else {}
    return [_text(fields.get("name"), NAME_CHARS_MAX), _text(fields.get("description"), DESCRIPTION_CHARS_MAX)]


def _text(value: object, chars_max: int) -> str:
    return encodable(value[:chars_max]) if isinstance(value, str) else ""
