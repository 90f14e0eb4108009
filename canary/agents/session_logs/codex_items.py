"""Turns what a Codex rollout file logs of messages and tool calls into the items that `codex exec --json` prints."""

import re
import shlex
from typing import Any

from msgspec import Struct

from canary.agents.persona import Frame
from canary.agents.recording import json_value
from canary.text.masking import Masker

_SHELL_TOOLS = ("shell", "shell_command", "exec_command", "container.exec")
_COMMAND_IN_SCRIPT = re.compile(r"""exec_command\(\s*\{\s*"?cmd"?\s*:\s*("(?:[^"\\]|\\.)*")""")
_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)


class Payload(Struct):
    """The fields that we read, of all kinds of event, item and model's output."""

    type: str = ""
    id: str | None = None
    call_id: str | None = None
    role: str | None = None
    name: str | None = None
    status: str | None = None
    text: str | None = None
    message: str | None = None
    last_agent_message: str | None = None
    content: str | list[dict[str, Any]] | None = None
    summary_text: list[str] | None = None
    command: str | list[str] | None = None
    aggregated_output: str | None = None
    exit_code: int | None = None
    changes: dict[str, dict[str, Any]] | None = None
    success: bool = True
    server: str | None = None
    tool: str | None = None
    query: str | None = None
    input: str | None = None
    arguments: Any = None
    action: dict[str, Any] | None = None
    output: Any = None
    result: Any = None
    error: Any = None
    info: dict[str, Any] | None = None
    item: "Payload | None" = None

    @property
    def words(self) -> str:
        return self.message or self.text or _text_of(self.content)

    @property
    def given(self) -> dict[str, Any]:
        """The arguments of a tool call."""
        given = json_value(self.arguments) if isinstance(self.arguments, str) else self.action
        return given if isinstance(given, dict) else {}


def logged_item(logged: Payload) -> Frame | None:
    """For an item, or an event of an older version, that is logged whole when it is complete."""
    call_id = logged.call_id or logged.id
    if logged.type in ("AgentMessage", "agent_message"):
        return {"id": logged.id, "type": "agent_message", "text": logged.words}
    if logged.type in ("Reasoning", "agent_reasoning"):
        text = logged.text or "\n".join(logged.summary_text or ())
        return {"id": logged.id, "type": "reasoning", "text": text} if text else None
    if logged.type in ("CommandExecution", "exec_command_end"):
        return _command(call_id, logged.command, logged.aggregated_output or "", logged.exit_code)
    if logged.type in ("FileChange", "patch_apply_end"):
        kinds = {path: change.get("type", "update") for path, change in (logged.changes or {}).items()}
        return _file_change(call_id, kinds, logged.success and logged.status in (None, "completed"))
    if logged.type == "McpToolCall":
        call = {"server": logged.server, "tool": logged.tool, "arguments": logged.arguments}
        outcome = {"result": logged.result, "error": logged.error, "status": logged.status or "completed"}
        return {"id": call_id, "type": "mcp_tool_call", **call, **outcome}
    if logged.type == "WebSearch":
        return {"id": call_id, "type": "web_search", "query": logged.query}
    return None


def called_item(call: Payload, answer: Payload | None) -> Frame | None:
    """For a tool call of which the log has only the request, and what the model was told. No answer: it still ran."""
    output, code = _outcome(answer.output) if answer else ("", None)
    name, arguments = call.name or "", call.given
    if name in _SHELL_TOOLS or call.type == "local_shell_call":
        return _command(call.call_id, arguments.get("command") or arguments.get("cmd"), output, code)
    if name == "exec" and not answer and (found := _COMMAND_IN_SCRIPT.search(call.input or "")):
        return _command(call.call_id, json_value(found[1]), "", None)
    if name == "apply_patch" and answer:
        patch = call.input or str(arguments.get("input"))
        kinds = {path: kind.lower() for kind, path in _PATCHED_FILE.findall(patch)}
        return _file_change(call.call_id, kinds, code == 0 and "Success" in output)
    if name.startswith("mcp__"):
        server, _, tool = name.removeprefix("mcp__").partition("__")
        item = {"id": call.call_id, "type": "mcp_tool_call", "server": server, "tool": tool, "arguments": arguments}
        result = {"content": [{"type": "text", "text": output}], "structured_content": None}
        return {**item, "result": result, "error": None, "status": "completed" if answer else "in_progress"}
    return None


def as_started(item: Frame) -> Frame:
    unknown_yet = {"aggregated_output": "", "exit_code": None, "result": None, "error": None}
    return {**item, **{key: value for key, value in unknown_yet.items() if key in item}, "status": "in_progress"}


def _command(call_id: str | None, command: object, output: str, code: int | None) -> Frame:
    words = command if isinstance(command, list) else ["/bin/bash", "-lc", command or ""]
    # Once it is quoted, a password no longer looks like one.
    line = shlex.join(Masker().mask(str(word)) for word in words)
    status = {None: "in_progress", 0: "completed"}.get(code, "failed")
    outcome = {"aggregated_output": output, "exit_code": code, "status": status}
    return {"id": call_id, "type": "command_execution", "command": line, **outcome}


def _file_change(call_id: str | None, kinds: dict[str, Any], succeeded: bool) -> Frame:
    changes = [{"path": path, "kind": kind} for path, kind in kinds.items()]
    return {"id": call_id, "type": "file_change", "changes": changes, "status": "completed" if succeeded else "failed"}


def _outcome(told: object) -> tuple[str, int]:
    """A tool call's output and exit code. The model is told them as JSON, or as text under a few lines of heading."""
    text = _text_of(told)
    match json_value(text):
        case {"output": str(output), "metadata": {"exit_code": int(code)}}:
            return output, code
    heading, separator, output = text.partition("\nOutput:\n")
    found = _EXIT_CODE.search(heading)
    return output if separator else text, int(found[1]) if found else 0


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""
