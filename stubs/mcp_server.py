"""The stub MCP server, on stdio. Usage: mcp_server.py JSON, which is a scenario's table for it."""

import json
import sys

from canary.agents.tool_server import LAST_WORDS, answer

if __name__ == "__main__":
    server = json.loads(sys.argv[1])
    if server.get("kind") == "dead":
        sys.exit(LAST_WORDS)
    for line in sys.stdin.buffer:
        sys.stdout.buffer.write(answer(server, line).encode())
        sys.stdout.buffer.flush()
