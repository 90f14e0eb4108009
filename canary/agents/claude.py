"""`claude -p`, in text, json and stream-json."""

import random
from typing import Any

from canary.agents.ops import STDERR, STDOUT, Invocation, Op, ReadStdin, Send, WriteFile
from canary.agents.persona import Opening, Persona, frame, leave, parse_arguments

VERSION = "2.1.358"
STDIN_PATIENCE_S = 3.0

_VALUED = """--output-format --input-format --max-turns --max-budget-usd --permission-mode --session-id --resume -r
    --json-schema --system-prompt --system-prompt-file --append-system-prompt --append-system-prompt-file
    --permission-prompt-tool --model --fallback-model --effort --settings --setting-sources --agent --agents""".split()  # noqa: SIM905
_LISTS = "--allowedTools --allowed-tools --disallowedTools --disallowed-tools --tools --add-dir --mcp-config".split()  # noqa: SIM905

_USAGE = {"input_tokens": 100, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 30, "output_tokens": 10}
_COST_USD = 0.0007


class Claude(Persona):
    def __init__(self, invocation: Invocation, rng: random.Random) -> None:
        super().__init__(invocation, rng)
        self._args = parse_arguments(invocation.argv, _VALUED, _LISTS)
        self._format = self._args.last("--output-format") or "text"
        self._model = self._args.last("--model") or "claude-stub"
        self._session = self._args.last("--session-id", "--resume", "-r") or self.new_id()
        self._frames: list[dict[str, Any]] = []  # Those that `json --verbose` keeps for the end.
        self._last_said: str | None = None
        self._requests = 0

    def open(self) -> Opening:
        if self._args.has("--version", "-v"):
            return (yield from leave(f"{VERSION} (Claude Code)", 0))
        if self._args.has("--help", "-h"):
            return (yield from leave(f"Usage: claude [options] [prompt]\n\n-p {' '.join(_VALUED + _LISTS)}", 0))
        if self._format not in ("text", "json", "stream-json"):
            return (yield from leave(f"error: option '--output-format' argument '{self._format}' is invalid.", 1))
        if self._format == "stream-json" and not self._args.has("--verbose"):
            return (yield from leave("Error: When using --print, --output-format=stream-json requires --verbose", 1))
        piped = "" if self.invocation.stdin_is_terminal else (yield ReadStdin(STDIN_PATIENCE_S))
        if piped is None:
            yield Send(STDERR, "Warning: no stdin data received in 3s, proceeding without it.\n")
        self.prompt = "\n".join(part for part in (" ".join(self._args.words), piped) if part)
        if not self.prompt.strip():
            complaint = "Error: Input must be provided either through stdin or as a prompt argument when using --print"
            return (yield from leave(complaint, 1))
        return self.prompt

    def _begin(self) -> list[Op]:
        return self._frame(
            {
                "type": "system",
                "subtype": "init",
                "cwd": self.invocation.cwd,
                "tools": ["Task", "Bash", "Edit", "Read", "Write"],
                "mcp_servers": [],
                "model": self._model,
                "permissionMode": self._args.last("--permission-mode") or "default",
                "apiKeySource": "ANTHROPIC_API_KEY",
                "claude_code_version": VERSION,
            }
        )

    def say(self, text: str) -> list[Op]:
        self._last_said = text
        return self._assistant({"type": "text", "text": text}, text)

    def write(self, path: str, text: str) -> list[Op]:
        tool_id, path = f"toolu_{self._requests + 1:02d}", f"{self.invocation.cwd}/{path}"
        use = {"type": "tool_use", "id": tool_id, "name": "Write", "input": {"file_path": path, "content": text}}
        done = {"tool_use_id": tool_id, "type": "tool_result", "content": f"File created successfully at: {path}"}
        reply = {
            "type": "user",
            "message": {"role": "user", "content": [done]},
            "parent_tool_use_id": None,
            "tool_use_result": {"type": "create", "filePath": path},
        }
        ops = [*self._assistant(use), WriteFile(path, text), *self._frame(reply)]
        self._requests += 1
        self._last_said = None
        return ops

    def succeed(self, text: str) -> list[Op]:
        ops = self.say(text) if text and text != self._last_said else []
        self._requests += 1
        return ops + self._result(text, is_error=False, stop_reason="end_turn", terminal_reason="completed")

    def fail(self, text: str) -> list[Op]:
        """The real CLI's shape for an API failure: a made-up message, then `success` with `is_error`."""
        ops = self._assistant({"type": "text", "text": text}, text, error="unknown")
        return ops + self._result(text, is_error=True, stop_reason="stop_sequence", terminal_reason="api_error")

    def _assistant(self, block: dict[str, Any], said: str | None = None, error: str | None = None) -> list[Op]:
        message = {
            "id": self.new_id() if error else f"msg_{self._requests + 1:02d}",
            "type": "message",
            "role": "assistant",
            "model": "<synthetic>" if error else self._model,
            "content": [block],
            "stop_reason": "stop_sequence" if error else None,
            "stop_sequence": None,
            "usage": dict.fromkeys(_USAGE, 0) if error else {**_USAGE, "output_tokens": 1},
        }
        body = {"type": "assistant", "message": message, "parent_tool_use_id": None}
        return self._frame({**body, "error": error} if error else body, said)

    def _result(self, text: str, **fields: object) -> list[Op]:
        usage = {name: count * self._requests for name, count in _USAGE.items()}
        cost_usd = round(_COST_USD * self._requests, 6)
        by_model = {
            "inputTokens": usage["input_tokens"],
            "outputTokens": usage["output_tokens"],
            "cacheReadInputTokens": usage["cache_read_input_tokens"],
            "cacheCreationInputTokens": usage["cache_creation_input_tokens"],
            "costUSD": cost_usd,
            "contextWindow": 200_000,
        }
        result = {
            "duration_api_ms": 1,
            "session_id": self._session,
            "total_cost_usd": cost_usd,
            "usage": usage,
            "modelUsage": {self._model: by_model} if self._requests else {},
            "permission_denials": [],
            **fields,
            "num_turns": max(1, self._requests),
            "subtype": "success",
            "api_error_status": None,
            "result": text,
            "type": "result",  # Not the first key, as in the real one.
            "duration_ms": 1,
            "uuid": self.new_id(),
        }
        if self._format == "text":
            return [Send(STDOUT, text + "\n", text)]
        whole = [*self._frames, result] if self._format == "json" and self._args.has("--verbose") else result
        return [frame(whole, text)]

    def _frame(self, body: dict[str, Any], said: str | None = None) -> list[Op]:
        body = {**body, "session_id": self._session, "uuid": self.new_id()}
        if self._format == "stream-json":
            return [frame(body, said)]
        self._frames.append(body)
        return []
