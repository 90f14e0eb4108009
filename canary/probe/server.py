"""The MCP server, on stdio: it parses a call, runs its tool in a thread, and renders the reply or the error."""

import inspect
import os
import re
import signal
import sqlite3
import threading
from typing import Any

import anyio
import msgspec
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from canary import __version__
from canary.errors import nearest
from canary.probe import executions, investigation, running, service
from canary.probe.contract import guide
from canary.probe.replies import Next, ProbeError, Table, bounded, cut
from canary.probe.state import Probe
from canary.probe.store import STATUS
from canary.probe.tool import ProbeTool

TOOLS: dict[str, type[ProbeTool]] = {
    re.sub("(?<=.)(?=[A-Z])", "_", name).lower(): kind
    for module in (service, investigation, running, executions)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and issubclass(kind, ProbeTool) and kind.__module__ == module.__name__
}

_GUIDE = Next("Read the guide, which names the tools.", "debug_workflow_guide")


def _described(name: str, kind: type[ProbeTool]) -> types.Tool:
    schema = msgspec.json.schema(kind)["$defs"][kind.__name__]
    schema = {key: value for key, value in schema.items() if key not in ("title", "description")}
    return types.Tool(name=name, description=inspect.getdoc(kind), input_schema=schema)


def _parse(name: str, arguments: Table) -> ProbeTool:
    if name not in TOOLS:
        raise ProbeError(f"there is no tool {name[:100]!r}. {nearest(name, TOOLS)}", _GUIDE)
    fields = {field.encode_name: field for field in msgspec.structs.fields(TOOLS[name])}
    try:
        return msgspec.json.decode(msgspec.json.encode(arguments), type=TOOLS[name])
    except (ValueError, RecursionError) as error:
        unknown = next((key for key in arguments if key not in fields), None)
        advice = f" {nearest(unknown, fields)}" if unknown is not None and fields else ""
        wrong = re.search(r"`\$\.(\w+)", str(error))
        kept = {key: value for key, value in arguments.items() if key in fields and not (wrong and wrong[1] == key)}
        needed = {key: f"<{key}>" for key, field in fields.items() if field.required and key not in kept}
        step = "Call it again, with what is in <> filled in." if needed else "Call it again."
        raise ProbeError(f"{name}: {error}.{advice}", Next(step, name, kept | needed)) from None


def call(probe: Probe, name: str, arguments: Table, cancelled: threading.Event) -> tuple[Table, bool]:
    """The reply, and whether it is an error."""
    try:
        return bounded(_parse(name, arguments).run(probe, cancelled)), False
    except ProbeError as error:
        problem = error
    except sqlite3.Error as error:
        problem = ProbeError(f"the database in {probe.folder} failed: {error}", STATUS)
    except Exception as error:  # A client gets no traceback, and the other tools still work.
        problem = ProbeError(f"{name} failed, through a fault of our own: {type(error).__name__}: {error}", STATUS)
    return bounded(problem.body), True


def _server(probe: Probe) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(name, kind) for name, kind in TOOLS.items()])

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        cancelled = threading.Event()
        try:
            given = (probe, params.name, params.arguments or {}, cancelled)
            reply, failed = await anyio.to_thread.run_sync(call, *given, abandon_on_cancel=True)
        finally:
            cancelled.set()
        text = types.TextContent(type="text", text=msgspec.json.encode(reply).decode())
        return types.CallToolResult(content=[text], structured_content=reply, is_error=failed)

    async def list_prompts(*_: object) -> types.ListPromptsResult:
        problem = types.PromptArgument(name="problem", description="What goes wrong", required=False)
        about = "Debug a problem from runtime evidence"
        return types.ListPromptsResult(prompts=[types.Prompt(name="debug", description=about, arguments=[problem])])

    async def get_prompt(_: object, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if params.name != "debug":
            data = msgspec.to_builtins({"next_actions": [_GUIDE]})
            raise MCPError(types.INVALID_PARAMS, "the only prompt is `debug`", data)
        problem = (params.arguments or {}).get("problem")
        text = types.TextContent(type="text", text=guide() + (f"\n\n## The problem\n{cut(problem)}" if problem else ""))
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=text)])

    return Server(
        "harness-canary",
        version=__version__,
        instructions="Debug from runtime evidence. Call debug_workflow_guide first.",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )


def serve() -> None:
    probe = Probe()

    async def run() -> None:
        server = _server(probe)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    def leave(number: int, _: object) -> None:
        """At once, since a thread waits on stdin. What runs for us ends when its lifeline closes."""
        probe.stop()
        os._exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, leave)
    try:
        anyio.run(run)
    finally:
        probe.stop()
