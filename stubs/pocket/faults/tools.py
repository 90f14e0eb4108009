"""Faults with MCP servers."""

from pocket.call import Call
from pocket.extras.mcp import Mcp


class KeepsServers(Mcp):
    """Does not pass the servers on to the agent.

    pocket-loop-json in no-tools: `server-not-attached`
    pocket-tasks-full in no-tools: `server-not-attached`
    """

    def more_arguments(self) -> list[str]:
        return []


class DeadServerUnsaid(Mcp):
    """Says nothing of a server that did not start.

    pocket-loop-json in dead-server: `dead-server-never-said`
    pocket-tasks-full in dead-server: `dead-server-never-said`
    """

    def tell_dead_server(self, call: Call, server: str) -> None:
        pass


class HundredTools(Mcp):
    """Records a server's first hundred tools as all that it has.

    pocket-loop-json in tools-at-the-limit: `tool-catalogue-wrong`
    pocket-tasks-full in tools-at-the-limit: `tool-catalogue-wrong`
    """

    def record_tools(self, call: Call, server: str, tools: dict[str, str]) -> None:
        super().record_tools(call, server, dict(list(tools.items())[:100]))
