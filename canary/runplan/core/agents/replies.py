"""Readers of the agents' JSON dialects: frames in, readable transcript text and the facts of the reply out."""

import json
import re
from typing import Any, NamedTuple

from msgspec import Struct

from canary.runplan.core.agents.background import Background
from canary.runplan.core.agents.status_line import raises_doubt, read_status
from canary.runplan.core.inputs.settings import Preset, Server
from canary.runplan.core.records.events import FailureClass, Usage
from canary.runplan.core.text import excerpt, timestamp

Frame = dict[str, Any]

_EPOCH_S_MAX = 1e11  # In the year 5138. A larger number is no time in seconds.
_NUMBER_MAX = 1e15  # No real count or cost is as large, and JSON readers keep whole numbers exact up to here.

_CONTEXT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")

# Applied to error texts alone: a healthy agent may well talk about rate limits.
_RATE_LIMITED = re.compile(r"\b429\b|(rate|usage).limit|hit your .{0,20}limit|quota exceeded", re.IGNORECASE)
_AUTH_FAILED = re.compile(
    r"\b401\b|invalid api key|not logged in|missing environment variable|authentication.(failed|error)", re.IGNORECASE
)

# Codex refuses `--sandbox` beside most of these, and beside the last it would override the user's choice.
_CHOOSES_CODEX_SANDBOX = re.compile(
    r"(--sandbox|--approve-for-me|--yolo|--dangerously-bypass-approvals-and-sandbox)(=|$)|-s"
    r"|(-c=?|--config=)?sandbox_mode *="
)


class AgentResult(Struct, frozen=True):
    text: str
    failure_class: FailureClass | None = None
    status: int | None = None  # Of the API's error, where the agent gives it.


class RateLimitNotice(NamedTuple):
    status: str | None
    limit: str | None
    resets_at: str | None


class Reader:
    """What one agent process has said so far. Frames come from outside, so any field may have any type."""

    def __init__(self) -> None:
        self.result: AgentResult | None = None
        self.last_said = ""
        self.usage: Usage | None = None
        self.context_tokens: int | None = None
        self.context_window: int | None = None
        self.denied: list[str] = []
        self.open_tools: set[str] = set()
        self.background = Background()
        self.turn_due = False  # Something has happened since the result that the agent will answer.
        self.rate_limits: list[RateLimitNotice] = []  # Emptied by whoever records them.

    def argv(self, model: str | None, may_edit: bool, budget_usd: float | None, extra: list[str]) -> list[str]:
        raise NotImplementedError

    def attach(self, servers: dict[str, Server]) -> list[str]:
        """The arguments that give the agent these MCP servers, and leave to use their tools."""
        raise NotImplementedError

    def read(self, frame: Frame) -> list[str] | None:
        """The frame's transcript lines, or None for a frame of unknown type."""
        raise NotImplementedError

    def _say(self, text: str) -> list[str]:
        """A result repeats the last message; the transcript has it once."""
        if not text or text == self.last_said:
            return []
        self.last_said = text
        return [text]


class ClaudeReader(Reader):
    """`claude -p --output-format stream-json`."""

    _model = ""  # That of the main thread's last request.
    _earlier: AgentResult | None = None  # The result of the turn before this one.
    _was_woken = False  # Whether background work has ended since that result.

    def argv(self, model: str | None, may_edit: bool, budget_usd: float | None, extra: list[str]) -> list[str]:
        argv = ["claude", "-p", "--output-format", "stream-json", "--verbose"]
        if may_edit:
            argv += ["--permission-mode", "acceptEdits"]
        if model:
            argv += ["--model", model]
        if budget_usd:
            argv += ["--max-budget-usd", f"{budget_usd:.6f}".rstrip("0").rstrip(".")]
        return argv + extra

    def attach(self, servers: dict[str, Server]) -> list[str]:
        if not servers:
            return []
        config = {"mcpServers": {name: {"command": s.command[0], "args": s.command[1:]} for name, s in servers.items()}}
        return ["--mcp-config", _json(config), f"--allowedTools={','.join(f'mcp__{name}' for name in servers)}"]

    def read(self, frame: Frame) -> list[str] | None:
        match frame.get("type"), frame.get("subtype"):
            case "assistant" | "user" | "result", _ if frame.get("parent_tool_use_id"):
                return self._subagent(frame)
            case "assistant" | "user", _:
                self.result = None  # An early result is void once the agent works on.
                self._measure(_table(frame.get("message")))
                return self._message(frame)
            case "result", _:
                return self._result(frame)
            case "system", "task_started" | "task_updated" | "task_notification" | "background_tasks_changed":
                return self._background(frame)
            case "system", "init":
                self.turn_due = True  # Each turn begins with this frame.
                return [f"[session] {frame.get('session_id')} with {frame.get('model')}"]
            case "system", "api_retry":
                return [f"[retry {frame.get('attempt')}] {frame.get('error')} ({frame.get('error_status')})"]
            case "rate_limit_event", _:
                info = _table(frame.get("rate_limit_info"))
                resets = _number(info.get("resetsAt"))
                resets_at = timestamp(resets * 1000) if resets and resets < _EPOCH_S_MAX else None
                status, limit = _text(info.get("status")) or None, _text(info.get("rateLimitType")) or None
                self.rate_limits.append(RateLimitNotice(status, limit, resets_at))
                return [f"[rate limit] {status}"]
        return None

    def _message(self, frame: Frame) -> list[str]:
        content = _table(frame.get("message")).get("content")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else _tables(content)
        return [line for block in blocks for line in self._block(block)]

    def _subagent(self, frame: Frame) -> list[str]:
        """It is logged, but the result, the last words and the context are the main thread's alone."""
        last_said = self.last_said
        lines = [_json(frame)] if frame["type"] == "result" else self._message(frame)
        self.last_said = last_said
        self.turn_due = True  # The main thread will be told what the subagent found.
        return [f"[subagent] {line}" for line in lines]

    def _background(self, frame: Frame) -> list[str]:
        ended = self.background.ended
        self.background.read(frame)
        if self.background.ended > ended:  # Claude answers the end of background work with another turn.
            self.turn_due = self._was_woken = True
        match frame["subtype"]:
            case "task_started":
                return [f"[task started] {_text(frame.get('description'))}"]
            case "task_notification":
                return [f"[task {frame.get('status')}] {_text(frame.get('summary'))}"]
        return []

    def _measure(self, message: Frame) -> None:
        usage = _table(message.get("usage"))
        if usage and (tokens := sum(_count(usage.get(key)) or 0 for key in _CONTEXT_KEYS)):
            self.context_tokens, self._model = tokens, _text(message.get("model"))

    def _block(self, block: Frame) -> list[str]:
        match block.get("type"):
            case "text":
                self.last_said = ""
                return self._say(_text(block.get("text")))
            case "thinking":
                return [f"[thinking] {_text(block.get('thinking'))}"]
            case "tool_use":
                self.open_tools.add(str(block.get("id")))
                return [f"[tool] {block.get('name')} {_json(block.get('input'))}"]
            case "tool_result":
                self.open_tools.discard(str(block.get("tool_use_id")))
                content = block.get("content")
                label = "tool error" if block.get("is_error") else "tool result"
                return [f"[{label}] {content if isinstance(content, str) else _json(content)}"]
        return [_json(block)]

    def _result(self, frame: Frame) -> list[str]:
        errors = frame.get("errors")
        text = _text(frame.get("result")) or ("; ".join(map(str, errors)) if isinstance(errors, list) else "")
        subtype = _text(frame.get("subtype"))
        failure_class: FailureClass | None = None
        status = _count(frame.get("api_error_status"))
        if frame.get("is_error") or subtype.startswith("error"):
            text = text or subtype or "an error result with no text"
            failure_class = _classify(str(status) if status else text)
            if subtype == "error_max_budget_usd":
                failure_class = "budget-exhausted"
        if failure_class or not self._is_afterword(text, frame):
            self._earlier = AgentResult(text, failure_class, status)
        self.result = self._earlier
        self.turn_due = self._was_woken = False
        self.open_tools.clear()
        self.denied = [
            f"{denial.get('tool_name')} {excerpt(_json(denial.get('tool_input')), 120)}"
            for denial in _tables(frame.get("permission_denials"))
        ]
        self.usage = _claude_usage(frame) or self.usage
        for model, table in _table(frame.get("modelUsage")).items():
            if model.partition("[")[0] == self._model:  # A larger window is a suffix, as in `[1m]`.
                self.context_window = _count(_table(table).get("contextWindow"))
        return self._say(text)

    def _is_afterword(self, text: str, frame: Frame) -> bool:
        """An agent that has given its STATUS may be woken by late background work, and only say that it has seen it."""
        was_woken = self._was_woken or _table(frame.get("origin")).get("kind") == "task-notification"
        if not was_woken or self._earlier is None or read_status(self._earlier.text) is None:
            return False
        return not self.background.any_failed and not raises_doubt(text)


def _claude_usage(frame: Frame) -> Usage | None:
    """`modelUsage` is cumulative and includes subagents, which `usage` leaves out; so the last result is the total."""
    tables = _tables(list(_table(frame.get("modelUsage")).values()))
    keys = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    if not tables:
        tables = [_table(frame.get("usage"))]
        keys = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    found = [[count for table in tables if (count := _count(table.get(key))) is not None] for key in keys]
    sent, written, cache_read, cache_written = (sum(counts) if counts else None for counts in found)
    usage = Usage(sent, written, cache_read, cache_written, _number(frame.get("total_cost_usd")))
    return None if usage == Usage() else usage


class CodexReader(Reader):
    """`codex exec --json`."""

    _message = ""  # The last one that the agent wrote.

    def argv(self, model: str | None, may_edit: bool, budget_usd: float | None, extra: list[str]) -> list[str]:
        argv = ["codex", "exec", "--json"]
        if not any(_CHOOSES_CODEX_SANDBOX.match(argument) for argument in extra):
            argv += ["--sandbox", "workspace-write" if may_edit else "read-only"]
        if model:
            argv += ["-m", model]
        return [*argv, *extra, "-"]

    def attach(self, servers: dict[str, Server]) -> list[str]:
        argv = []
        for name, server in servers.items():
            keys = {"command": server.command[0], "args": server.command[1:], "env_vars": server.env}
            for key, value in {**keys, "default_tools_approval_mode": "approve"}.items():
                argv += ["-c", f"mcp_servers.{name}.{key}={_json(value)}"]
        return argv

    def read(self, frame: Frame) -> list[str] | None:
        match frame.get("type"):
            case "thread.started":
                return [f"[session] {frame.get('thread_id')}"]
            case "turn.started":
                self.result = None
                return []
            case "item.started" | "item.updated" | "item.completed":
                self.result = None
                return self._item(_table(frame.get("item")), frame["type"] == "item.completed")
            case "error":  # Not fatal in itself: reconnects are announced this way.
                return self._say(_text(frame.get("message")))
            case "turn.failed":
                text = _text(_table(frame.get("error")).get("message")) or "the turn failed with no message"
                self.result = AgentResult(text, _classify(text))
                return self._say(text)
            case "turn.completed":
                self.result = AgentResult(self._message)
                self.open_tools.clear()
                self.usage = _codex_usage(_table(frame.get("usage"))) or self.usage
                return []
        return None

    def _item(self, item: Frame, completed: bool) -> list[str]:
        kind = item.get("type")
        if kind == "agent_message":
            self._message, self.last_said = _text(item.get("text")), ""
            return self._say(self._message)
        if completed:
            self.open_tools.discard(str(item.get("id")))
        elif item.get("status") == "in_progress":
            self.open_tools.add(str(item.get("id")))
        if kind == "command_execution":
            ended = f"[tool result] exit {item.get('exit_code')}\n{_text(item.get('aggregated_output'))}"
            return [ended if completed else f"[tool] {item.get('command')}"]
        return [f"[{kind}] {_json({key: value for key, value in item.items() if key not in ('id', 'type')})}"]


def _codex_usage(table: Frame) -> Usage | None:
    sent, cached = _count(table.get("input_tokens")), _count(table.get("cached_input_tokens"))
    fresh = None if sent is None else max(0, sent - (cached or 0))
    usage = Usage(fresh, _count(table.get("output_tokens")), cached, _count(table.get("cache_write_input_tokens")))
    return None if usage == Usage() else usage


READERS: dict[Preset, type[Reader]] = {"claude": ClaudeReader, "codex": CodexReader}


def _classify(error_text: str) -> FailureClass:
    if _AUTH_FAILED.search(error_text):
        return "auth-failed"
    return "rate-limited" if _RATE_LIMITED.search(error_text) else "agent-error"


def _table(value: object) -> Frame:
    return value if isinstance(value, dict) else {}


def _tables(value: object) -> list[Frame]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _number(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < _NUMBER_MAX:
        return value
    return None


def _count(value: object) -> int | None:
    number = _number(value)
    return None if number is None else int(number)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
