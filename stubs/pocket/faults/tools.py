"""Faults with MCP servers."""

from pocket.call import Call
from pocket.extras.mcp import Mcp


class KeepsServers(Mcp):
    """Does not pass the servers on to the agent."""

    def more_arguments(self) -> list[str]:
        return []


class DeadServerUnsaid(Mcp):
    """Says nothing of a server that did not start."""

    def tell_dead_server(self, call: Call, server: str) -> None:
        pass


class HundredTools(Mcp):
    """Records a server's first hundred tools as all that it has."""

    def record_tools(self, call: Call, server: str, tools: dict[str, str]) -> None:
        super().record_tools(call, server, dict(list(tools.items())[:100]))


class CutsDescriptions(Mcp):
    """Records only the first eighty characters of each description."""

    def record_tools(self, call: Call, server: str, tools: dict[str, str]) -> None:
        super().record_tools(call, server, {name: description[:80] for name, description in tools.items()})
