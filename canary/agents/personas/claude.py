"""`claude -p`: text, json and stream-json, partial messages, sessions, and the SDK's talk on stdin."""

import json
import re
from collections.abc import Generator
from typing import Any

from canary.agents.ops import STDERR, STDOUT, Exit, Op, ReadLine, ReadStdin, Send, ServerCommand, WriteFile
from canary.agents.persona import (
    Control,
    Frame,
    Opening,
    Persona,
    Query,
    Session,
    TurnInterrupted,
    compact,
    frame,
    leave,
)
from canary.agents.personas import claude_start
from canary.agents.personas.claude_errors import API_ERRORS, NESTED, ApiError, with_reset
from canary.agents.personas.claude_start import VERSION
from canary.history import Spent
from canary.history.records import parse
from canary.spec import Failure
from canary.spec.scenario import LIMITS_THAT_RESET, Notice

STDIN_PATIENCE_S = 3.0
RETRIES = 2
RESETS_AT = 4_102_444_800

_USAGE = {"input_tokens": 100, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 30, "output_tokens": 10}
_COST_USD = 0.0007


class Claude(Persona):
    VERSION_LINE, USAGE = f"{claude_start.VERSION} (Claude Code)", "claude [options] [prompt]"
    FLAGS = claude_start.FLAGS

    def prepare(self) -> None:
        self._format = self.args.last("--output-format") or "text"
        self.answers_in_frames = self._format != "text"
        self._model = self.args.last("--model") or "claude-stub"
        self._partial = self.args.has("--include-partial-messages")
        self.talks_on = self.args.last("--input-format") == "stream-json"
        self._frames: list[Frame] = []  # Those that `json --verbose` keeps for the end.
        self._denials: list[Frame] = []
        self._blocks = 0  # In the message that is being sent.
        self._reported = 0  # The requests that earlier results of this process have covered.
        self._tool_id = ""
        self._queued: list[str] = []  # Lines that came while it waited for a permission.
        self._servers: dict[str, ServerCommand] = {}

    def subcommand(self) -> Query | None:
        return claude_start.subcommand(self)

    def open(self) -> Opening:
        args = self.args
        complaint = yield from claude_start.inspect(self, self._servers)
        # With a format that does not exist, not even a lenient stub can go on.
        if complaint and (self.refuses(complaint) or self._format not in ("text", "json", "stream-json")):
            return (yield from leave(complaint, 1))
        in_use = f"Error: Session ID {args.last('--session-id')} is already in use."
        if args.last("--session-id") in self.sessions and self.refuses(in_use):
            return (yield from leave(in_use, 1))
        self.session = args.last("--session-id") or self.session
        if args.has("--resume", "-r", "--continue", "-c") and not self.resume(args.last("--resume", "-r")):
            yield from self.each([*self.fail("unknown-session", ""), Exit(1)])
            return None
        return (yield from (self._listen() if self.talks_on else self._take_prompt()))

    def _take_prompt(self) -> Opening:
        piped = "" if self.invocation.stdin_is_terminal else (yield ReadStdin(STDIN_PATIENCE_S))
        if piped is None:
            yield Send(STDERR, "Warning: no stdin data received in 3s, proceeding without it.\n")
        prompt = "\n".join(part for part in (" ".join(self.args.words), piped) if part)
        if prompt.strip():
            return prompt
        complaint = "Error: Input must be provided either through stdin or as a prompt argument when using --print"
        for flag in self.FLAGS.lists.split():
            if len(values := self.args.flags.get(flag, [])) > 1:
                complaint = f'"{values[-1]}" was read as a value of {flag}, not as a prompt'
        return (yield from leave(complaint, 1))

    def next_prompt(self) -> Opening:
        if not self.talks_on:
            return None
        yield from self.each(self._state("idle"))
        self._denials = []
        return (yield from self._listen())

    def _listen(self) -> Opening:
        """Answer control requests until a prompt comes, or stdin closes."""
        while line := (self._queued.pop(0) if self._queued else (yield ReadLine())):
            try:
                message = json.loads(line) if line.strip() else {}
                if control := self.control(line):
                    yield control.answer
                elif message.get("type") == "user":
                    content = message["message"]["content"]
                    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
            except (ValueError, LookupError, TypeError, AttributeError):
                complaint = f"Error parsing streaming input line (type=unknown, {len(line.strip())} chars): SyntaxError"
                return (yield from leave(complaint, 1))
        return None

    def control(self, line: str) -> Control | None:
        message = _message_in(line)
        if message.get("type") != "control_request" or not isinstance(request := message.get("request", {}), dict):
            return None
        self.schema = request.get("jsonSchema") or self.schema
        answer: Frame = {
            "subtype": "success",
            "request_id": message.get("request_id"),
            "response": {"commands": [], "models": []},
        }
        return Control(frame({"type": "control_response", "response": answer}), request.get("subtype") == "interrupt")

    def cancelled(self) -> list[Op]:
        message = {"role": "user", "content": [{"type": "text", "text": "[Request interrupted by user]"}]}
        fields = {"subtype": "error_during_execution", "is_error": True, "terminal_reason": "aborted_streaming"}
        said = self._frame({"type": "user", "message": message, "parent_tool_use_id": None})
        self._blocks = 0
        return said + self._result("", None, {**fields, "errors": ["The request was interrupted."]}, usage=False)

    def ask(self, command: str, same_id: bool) -> Generator[Op, Any, None]:
        yield from self.each(self.start_tool(command))
        if self._asks_on_stdin() and not (yield from self._is_allowed(command)):
            why = "Permission to use Bash has been denied."
            yield from self.each(self._tool_result(why, f"Error: {why}", is_error=True))
        else:
            yield from self.each(self.end_tool(""))

    def _asks_on_stdin(self) -> bool:
        args = self.args
        skips = args.has("--dangerously-skip-permissions") or args.last("--permission-mode") == "bypassPermissions"
        return self.talks_on and args.last("--permission-prompt-tool") == "stdio" and not skips

    def _is_allowed(self, command: str) -> Generator[Op, Any, bool]:
        tool = {"tool_name": "Bash", "input": {"command": command}, "tool_use_id": self._tool_id}
        yield frame(
            {"type": "control_request", "request_id": self.new_id(), "request": {"subtype": "can_use_tool", **tool}}
        )
        while line := (yield ReadLine(is_for_permission=True)):
            if _message_in(line).get("type") == "control_response":
                return bool(re.search(r'"behavior": *"allow"', line))
            if (control := self.control(line)) is None:
                self._queued.append(line)
                continue
            yield control.answer
            if control.interrupts:
                raise TurnInterrupted
        return False

    def _state(self, state: str) -> list[Op]:
        if not (self.talks_on and self.invocation.env.get("CLAUDE_CODE_SDK_READS_SESSION_STATE")):
            return []
        return self._frame({"type": "system", "subtype": "session_state_changed", "state": state})

    def opening_frames(self) -> list[Op]:
        mode = self.args.last("--permission-mode") or "default"
        listed = [f"mcp__{server}__{tool}" for server, tools in self.tools.items() for tool in tools or ()]
        init = {
            "type": "system",
            "subtype": "init",
            "cwd": self.invocation.cwd,
            "tools": ["Task", "Bash", "Edit", "Read", "Write", *listed],
            "mcp_servers": [
                {"name": name, "status": "failed" if tools is None else "connected", "source": "dynamic"}
                for name, tools in self.tools.items()
            ],
            "model": self._model,
            "permissionMode": "default" if mode == "manual" else mode,
            "apiKeySource": "ANTHROPIC_API_KEY",
            "claude_code_version": VERSION,
        }
        return self._state("running") + self._frame(init)

    def say(self, text: str) -> list[Op]:
        self.last_said = text
        return self._block({"type": "text", "text": text}, text)

    def write(self, path: str, text: str) -> list[Op]:
        path = f"{self.invocation.cwd}/{path}"
        ops = [*self._use("Write", {"file_path": path, "content": text}), WriteFile(path, text)]
        return ops + self._tool_result(f"File created successfully at: {path}", {"type": "create", "filePath": path})

    def deny(self, path: str) -> list[Op]:
        tool_input = {"file_path": f"{self.invocation.cwd}/{path}", "content": "\n"}
        ops = self._use("Write", tool_input)
        tool = {"tool_name": "Write", "tool_use_id": self._tool_id}
        self._denials.append({**tool, "tool_input": tool_input})
        message = f"Claude requested permissions to write to {tool_input['file_path']}, but you haven't granted it yet."
        ops += self._frame({"type": "system", "subtype": "permission_denied", **tool, "message": message})
        return ops + self._tool_result(message, f"Error: {message}", is_error=True)

    def start_tool(self, command: str) -> list[Op]:
        return self._use("Bash", {"command": command})

    def end_tool(self, output: str) -> list[Op]:
        return self._tool_result(output, {"stdout": output, "stderr": ""})

    def servers(self) -> dict[str, ServerCommand]:
        return self._servers

    def start_mcp(self, server: str, tool: str, arguments: Frame) -> list[Op]:
        return self._use(f"mcp__{server}__{tool}", arguments)

    def end_mcp(self, text: str, failed: bool) -> list[Op]:
        return self._tool_result(text, [{"type": "text", "text": text}], **({"is_error": True} if failed else {}))

    def notice(self, kind: Notice) -> list[Op]:
        if kind == "reconnect":
            return self._retry(1, 529, "overloaded")
        return self._rate_limit("allowed_warning") if kind == "limit-warning" else self._frame({"type": "telemetry_v9"})

    def succeed(self, text: str, usage: bool = True) -> list[Op]:
        ops = (self.say(text) if text and text != self.last_said else []) + self._end_message("end_turn")
        fields = {"is_error": False, "stop_reason": "end_turn", "terminal_reason": "completed", "result": text}
        return ops + self._result(text + "\n", text, {**fields, "api_error_status": None}, usage)

    def succeed_with(self, value: object, usage: bool = True) -> list[Op]:
        done = "Structured output provided successfully"
        ops = self._use("StructuredOutput", value) + self._tool_result(done, done)
        text = compact(value)
        fields: Frame = {"is_error": False, "stop_reason": "tool_use", "terminal_reason": "completed", "result": text}
        fields |= {"structured_output": value, "api_error_status": None, "num_turns": self.requests + 1}
        return ops + self._result(text + "\n", text, fields, usage)

    def fail(self, name: Failure | None, text: str) -> list[Op]:
        if name == "refuses-to-start":
            return [Send(STDERR, f"{NESTED} {text}".rstrip() + "\n")]
        if name == "unknown-session":
            text = f"No conversation found with session ID: {self.session} {text}".rstrip()
            fields = {"subtype": "error_during_execution", "is_error": True, "errors": [text], "num_turns": 0}
            lone = self._result("", text, fields) if self._format == "stream-json" else []
            return [Send(STDERR, text + "\n"), *lone]
        if name in ("max-turns", "max-budget"):
            return self._stop_at_limit(name == "max-turns", text)
        error = API_ERRORS[name] if name else ApiError("", "unknown")
        text = f"{with_reset(error.text, self.reset)} {text}".strip()
        ops = self._rate_limit("rejected") if name in LIMITS_THAT_RESET else []
        if error.retried_as:
            for attempt in range(1, RETRIES + 1):
                ops += self._retry(attempt, error.status, error.retried_as)
        if name == "cut-stream":
            ops += self._frame({**self._assistant({"type": "text", "text": "Hello from"}), "aborted": True})
        made_up = self._assistant({"type": "text", "text": text})
        made_up["message"].update(
            id=self.new_id(), model="<synthetic>", stop_reason="stop_sequence", usage=dict.fromkeys(_USAGE, 0)
        )
        status = {"api_error_status": error.status} if error.status else {}
        ops += self._frame({**made_up, "error": error.error, "is_api_error_message": True, **status}, text)
        fields = {"is_error": True, "stop_reason": "stop_sequence", "terminal_reason": error.reason, "result": text}
        return ops + self._result(text + "\n", text, {**fields, "api_error_status": error.status})

    def _stop_at_limit(self, of_turns: bool, text: str) -> list[Op]:
        if of_turns:
            turns = self.args.last("--max-turns") or 1
            error, shown = f"Reached maximum number of turns ({turns})", f"Error: Reached max turns ({turns})"
            subtype, reason = "error_max_turns", "max_turns"
        else:
            budget = self.args.last("--max-budget-usd") or 1
            error, shown = f"Reached maximum budget (${budget})", f"Error: Exceeded USD budget ({budget})"
            subtype, reason = "error_max_budget_usd", "budget_exhausted"
        fields: Frame = {"subtype": subtype, "is_error": True, "stop_reason": "tool_use", "terminal_reason": reason}
        fields |= {"errors": [f"{error} {text}".rstrip()], "num_turns": self.requests + 1}
        return self._result(f"{shown} {text}".rstrip(), text or None, fields)

    def replay(self, body: Frame, ending: str | None) -> list[Op]:
        kind = str(body.get("type"))
        if "session_id" in body:  # The harness may resume the session that it has been told of.
            self.sessions.setdefault(str(body["session_id"]), Session())
        if self.talks_on and (kind.startswith("control_") or body.get("subtype") == "session_state_changed"):
            return []  # This call has had a talk of its own.
        if kind != "result":
            return self._emit(body, _said_in(body))
        if self.ends(body) and ending:
            body = {**body, "result": f"{body.get('result') or ''}\n{ending}"}
        text = str(body.get("result") or "")
        return self._final(body, text + "\n", text or None)

    def _use(self, name: str, tool_input: object) -> list[Op]:
        self._tool_id = f"toolu_{self.requests + 1:02d}"
        return self._block({"type": "tool_use", "id": self._tool_id, "name": name, "input": tool_input})

    def _tool_result(self, content: str, detail: object, **more: object) -> list[Op]:
        block = {"tool_use_id": self._tool_id, "type": "tool_result", "content": content, **more}
        message = {"role": "user", "content": [block]}
        reply = {"type": "user", "message": message, "parent_tool_use_id": None, "tool_use_result": detail}
        self.last_said = None
        return self._frame(reply) + self._end_message("tool_use")

    def _assistant(self, *blocks: Frame) -> Frame:
        message = {
            "id": f"msg_{self.requests + 1:02d}",
            "type": "message",
            "role": "assistant",
            "model": self._model,
            "content": list(blocks),
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {**_USAGE, "output_tokens": 1},  # Repeated in each frame of the message, as it was at its start.
        }
        return {"type": "assistant", "message": message, "parent_tool_use_id": None}

    def _block(self, block: Frame, said: str | None = None) -> list[Op]:
        index, self._blocks = self._blocks, self._blocks + 1
        if not self._partial:
            return self._frame(self._assistant(block), said)
        ops: list[Op] = []
        if index == 0:
            ops += self._frame({"type": "system", "subtype": "status", "status": "requesting"})
            ops += self._event("message_start", message=self._assistant()["message"])
        if said is None:
            empty = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            halves = said[: len(said) // 2], said[len(said) // 2 :]
            empty, deltas = {**block, "text": ""}, [{"type": "text_delta", "text": half} for half in halves]
        ops += self._event("content_block_start", index=index, content_block=empty)
        ops += [op for delta in deltas for op in self._event("content_block_delta", index=index, delta=delta)]
        return ops + self._frame(self._assistant(block), said) + self._event("content_block_stop", index=index)

    def _end_message(self, stop_reason: str) -> list[Op]:
        was_open, self._blocks = self._blocks, 0
        self.count_request()
        if not (self._partial and was_open):
            return []
        usage = {"output_tokens": _USAGE["output_tokens"]}
        delta = self._event("message_delta", delta={"stop_reason": stop_reason}, usage=usage)
        return delta + self._event("message_stop")

    def _event(self, kind: str, **fields: object) -> list[Op]:
        return self._frame({"type": "stream_event", "event": {"type": kind, **fields}, "parent_tool_use_id": None})

    def _retry(self, attempt: int, status: int | None, error: str | None) -> list[Op]:
        counts = {"attempt": attempt, "max_retries": RETRIES, "retry_delay_ms": 500 * attempt}
        return self._frame({"type": "system", "subtype": "api_retry", **counts, "error_status": status, "error": error})

    def _rate_limit(self, status: str) -> list[Op]:
        info = {"status": status, "resetsAt": self.reset.at if self.reset else RESETS_AT, "rateLimitType": "five_hour"}
        return self._frame({"type": "rate_limit_event", "rate_limit_info": info})

    def _result(self, as_text: str, said: str | None, fields: dict[str, Any], usage: bool = True) -> list[Op]:
        """`usage` covers what is new since the last result; the cost and `modelUsage` cover the whole session."""
        new, whole = self.requests - self._reported, self.sessions.get(self.session, Session()).requests
        self._reported = self.requests
        by_model = {
            "inputTokens": _USAGE["input_tokens"] * whole,
            "outputTokens": _USAGE["output_tokens"] * whole,
            "cacheReadInputTokens": _USAGE["cache_read_input_tokens"] * whole,
            "cacheCreationInputTokens": _USAGE["cache_creation_input_tokens"] * whole,
            "costUSD": round(_COST_USD * whole, 6),
            "contextWindow": 200_000,
        }
        counted = {
            "total_cost_usd": by_model["costUSD"],
            "usage": {name: count * new for name, count in _USAGE.items()},
            "modelUsage": {self._model: by_model} if whole else {},
        }
        if usage and self._format != "text":
            self.spent += Spent(100 * new, 10 * new, 30 * new, 20 * new, _COST_USD * new, reported=True)
        result = {
            "duration_api_ms": 1,
            "session_id": self.session,
            **(counted if usage else {}),
            "permission_denials": self._denials,
            "num_turns": max(1, new),
            "subtype": "success",
            **fields,
            "type": "result",  # Not the first key, as in the real one.
            "duration_ms": 1,
            "uuid": self.new_id(),
        }
        return self._final(result, as_text, said)

    def _final(self, result: Frame, as_text: str, said: str | None) -> list[Op]:
        if self._format == "text":
            return [Send(STDOUT, as_text, said)]
        is_verbose = self.args.has("--verbose") or self.verbose_by_setting
        return [frame([*self._frames, result] if self._format == "json" and is_verbose else result, said)]

    def _frame(self, body: Frame, said: str | None = None) -> list[Op]:
        return self._emit({**body, "session_id": self.session, "uuid": self.new_id()}, said)

    def _emit(self, body: Frame, said: str | None) -> list[Op]:
        if self._format == "stream-json":
            return [frame(body, said)]
        self._frames.append(body)
        return []

    @staticmethod
    def speaks(body: Frame) -> bool:
        return body.get("type") in ("system", "assistant", "user", "result", "control_response", "stream_event")

    @staticmethod
    def ends(body: Frame) -> bool | None:
        return not body.get("is_error") if body.get("type") == "result" else None


def _message_in(line: str) -> Frame:
    """Empty unless it is a message of the SDK's own, which spares parsing a long prompt again and again."""
    message = parse(line) if '"control_re' in line else None
    return message if isinstance(message, dict) else {}


def _said_in(body: Frame) -> str | None:
    """The agent's own text in a recorded frame."""
    match body:
        case {"type": "assistant", "message": {"content": list(blocks)}}:
            return "\n".join(str(block.get("text", "")) for block in blocks if isinstance(block, dict)) or None
    return None
