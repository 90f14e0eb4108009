"""What the stub MCP server answers. It starts for each attempt, so it takes its scenario's table as plain JSON."""

import json
from typing import Any

LAST_WORDS = "Error: cannot open the index"
UNKEPT = "canary-schema-token"  # It is in every schema, which no catalogue may keep.


def answer(server: dict[str, Any], line: bytes) -> str:
    """The reply to one line, or nothing to a notification."""
    request = json.loads(line)
    if "id" not in request:
        return ""
    params, reply = request.get("params") or {}, {"jsonrpc": "2.0", "id": request["id"]}
    match request.get("method"):
        case "initialize":
            about = {"serverInfo": {"name": "canary-stub", "version": "1"}, "capabilities": {"tools": {}}}
            reply["result"] = {"protocolVersion": params.get("protocolVersion"), **about}
        case "tools/list":
            reply["result"] = _page(server, int(params.get("cursor") or 0))
        case "tools/call":
            reply["result"] = {"content": [{"type": "text", "text": json.dumps(params.get("arguments"))}]}
        case _:
            reply["error"] = {"code": -32601, "message": "Method not found"}
    return json.dumps(reply, ensure_ascii=False) + "\n"


def _page(server: dict[str, Any], start: int) -> dict[str, Any]:
    """Names count down, so that the first by name is on the last page."""
    count, description = server.get("tools", 1), server.get("description", "Says back what it is given.")
    stop = min(count, start + server.get("page", 50))
    rest = {"description": description * server.get("times", 1), "inputSchema": {"type": "object", "title": UNKEPT}}
    tools = [{"name": f"tool_{count - number:03d}", **rest} for number in range(start, stop)]
    return {"tools": tools, **({"nextCursor": str(stop)} if stop < count else {})}
