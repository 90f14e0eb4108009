"""Passes MCP servers on to the agent, records the tools that each call had, and says when a server is dead."""

import json

from pocket.call import Call
from pocket.extras.ledger import Ledger
from pocket.extras.mcp_client import list_tools


class Mcp(Ledger):
    def prepare(self) -> None:
        super().prepare()
        listed = json.loads(self.options.servers.read_bytes()) if self.options.servers else []
        self.servers: dict[str, list[str]] = {server["name"]: server["command"] for server in listed}
        self.tools: dict[str, dict[str, str] | None] = {}

    def more_arguments(self) -> list[str]:
        tables = {name: {"command": command[0], "args": command[1:]} for name, command in self.servers.items()}
        if self.options.agent == "claude":
            return ["--mcp-config", json.dumps({"mcpServers": tables})] if tables else []
        words = []
        for name, table in tables.items():
            for key, value in table.items():
                words += ["-c", f"mcp_servers.{name}.{key}={json.dumps(value, ensure_ascii=False)}"]
        return words

    def after_call(self, call: Call) -> None:
        super().after_call(call)
        for name, command in self.servers.items():
            if name not in self.tools:
                self.tools[name] = list_tools(command)
            tools = self.tools[name]
            if tools is None:
                self.tell_dead_server(call, name)
            else:
                self.record_tools(call, name, tools)

    def tell_dead_server(self, call: Call, server: str) -> None:
        self.tell("warning", f"The MCP server {server} did not start, so {call.name} went without it", task=call.name)

    def record_tools(self, call: Call, server: str, tools: dict[str, str]) -> None:
        listed = [{"name": name, "description": tools[name]} for name in sorted(tools)]
        self.note("tools", call, server=server, total=len(listed), tools=listed)
