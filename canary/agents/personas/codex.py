"""`codex exec`, plain and with `--json`."""

import contextlib
import posixpath
import tomllib

from canary.agents.ops import STDERR, STDOUT, Exit, Op, ReadStdin, Send, ServerCommand, WriteFile
from canary.agents.persona import Frame, Opening, Persona, Query, frame, leave, servers_in
from canary.agents.personas import codex_schema, codex_start
from canary.agents.personas.codex_errors import DISCONNECTED, RETRIES, UNTRUSTED, failure
from canary.agents.personas.codex_start import VERSION
from canary.history import Spent
from canary.spec import Failure
from canary.spec.scenario import Notice

_USAGE = {
    "input_tokens": 100,  # The cached ones are part of it.
    "cached_input_tokens": 30,
    "cache_write_input_tokens": 0,
    "output_tokens": 10,
    "reasoning_output_tokens": 4,
}


class Codex(Persona):
    VERSION_FLAG, VERSION_LINE, USAGE = "-V", f"codex-cli {codex_start.VERSION}", "codex exec [OPTIONS] [PROMPT]"
    FLAGS = codex_start.FLAGS

    def prepare(self) -> None:
        self.answers_in_frames = self.args.has("--json", "--experimental-json")
        self.cwd = posixpath.normpath(posixpath.join(self.invocation.cwd, self.args.last("-C", "--cd") or "."))
        self._items = 0
        self._reported = 0
        self._tool: Frame = {}

    def subcommand(self) -> Query | None:
        return codex_start.subcommand(self)

    def open(self) -> Opening:
        args = self.args
        if (complaint := codex_start.mistake_in_arguments(self)) and self.refuses(complaint.partition("\n")[0]):
            return (yield from leave(complaint, 2))
        command, *words = args.words or [""]
        if command not in ("exec", "e"):
            return (yield from leave("error: this stub plays `codex exec` and `codex app-server` only", 2))
        if words[:1] == ["resume"]:
            words = words[1:]
            wanted = words.pop(0) if words and not args.has("--last") else None
            if not self.resume(wanted):
                yield from self.each([*self.fail("unknown-session", ""), Exit(1)])
                return None
        prompt = yield from self._take_prompt(" ".join(words))
        if not prompt or not prompt.strip():
            return (yield from leave("No prompt provided via stdin.", 1))
        if (complaint := (yield from codex_start.inspect_files(self))) and self.refuses(complaint):
            return (yield from leave(complaint, 1))
        trusted = args.has("--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "-C", "--cd")
        if not (trusted or self.invocation.in_repository) and self.refuses(UNTRUSTED):
            return (yield from leave(UNTRUSTED, 1))
        return prompt

    def _take_prompt(self, prompt: str) -> Opening:
        piped = not self.invocation.stdin_is_terminal
        if prompt in ("", "-"):
            if not prompt:
                yield Send(STDERR, "Reading prompt from stdin...\n")
            return (yield ReadStdin()) if piped else ""
        if piped and not self.resumed:
            yield Send(STDERR, "Reading additional input from stdin...\n")
            if more := (yield ReadStdin()):
                return f"{prompt}\n\n<stdin>\n{more}\n</stdin>"
        return prompt

    def mistake_in_request(self) -> str | None:
        return None if self.args.has("--oss") else codex_schema.mistake_in(self.schema)

    def opening_frames(self) -> list[Op]:
        if self.answers_in_frames:
            return [frame({"type": "thread.started", "thread_id": self.session}), frame({"type": "turn.started"})]
        facts = {
            "workdir": self.cwd,
            "model": self.args.last("-m", "--model") or "gpt-stub",
            "provider": "stub",
            "approval": "never",
            "sandbox": self.args.last("-s", "--sandbox") or "read-only",
            "session id": self.session,
        }
        banner = "".join(f"{name}: {value}\n" for name, value in facts.items())
        return [Send(STDERR, f"OpenAI Codex v{VERSION}\n--------\n{banner}--------\nuser\n{self.prompt}\n")]

    def _either(self, event: Frame, plain: str, said: str | None = None) -> list[Op]:
        if self.answers_in_frames:
            return [frame(event, said)]
        return [Send(STDERR, plain, said)] if plain else []

    def say(self, text: str) -> list[Op]:
        self.last_said = text
        event = {"type": "item.completed", "item": self._item("agent_message", text=text)}
        return self._either(event, f"codex\n{text}\n", text)

    def write(self, path: str, text: str) -> list[Op]:
        path = f"{self.cwd}/{path}"
        ops = self._start("file_change", "", changes=[{"path": path, "kind": "add"}])
        return [*ops, WriteFile(path, text), *self._complete(f"apply patch\npatch: completed\n{path}\n")]

    def deny(self, path: str) -> list[Op]:
        """The real one sends no item for a denied patch, and does not name the file."""
        self.count_request()
        why = "patch rejected: writing is blocked by read-only sandbox; rejected by user approval settings"
        return [Send(STDERR, f"2027-01-01T00:00:00.000000Z ERROR codex_core::tools::router: error={why}\n")]

    def start_tool(self, command: str) -> list[Op]:
        return self._start(
            "command_execution", f"exec\n{command}\n", command=command, aggregated_output="", exit_code=None
        )

    def end_tool(self, output: str) -> list[Op]:
        return self._complete(f" succeeded in 0ms:\n{output}\n", aggregated_output=output, exit_code=0)

    def servers(self) -> dict[str, ServerCommand]:
        tables: dict[str, Frame] = {}
        for setting in (*self.args.flags.get("-c", ()), *self.args.flags.get("--config", ())):
            with contextlib.suppress(ValueError, AttributeError, TypeError):
                for name, table in tomllib.loads(setting).get("mcp_servers", {}).items():
                    tables.setdefault(name, {}).update(table)
        return servers_in(tables)

    def start_mcp(self, server: str, tool: str, arguments: Frame) -> list[Op]:
        call = {"server": server, "tool": tool, "arguments": arguments, "result": None, "error": None}
        return self._start("mcp_tool_call", f"mcp: {server}/{tool} started\n", **call)

    def end_mcp(self, text: str, failed: bool) -> list[Op]:
        result = {"content": [{"type": "text", "text": text}], "structured_content": None}
        return self._complete(f"{text}\n", result=result, **({"status": "failed"} if failed else {}))

    def _start(self, kind: str, plain: str, **fields: object) -> list[Op]:
        self._tool = self._item(kind, **fields)
        return self._either({"type": "item.started", "item": {**self._tool, "status": "in_progress"}}, plain)

    def _complete(self, plain: str, **fields: object) -> list[Op]:
        self.count_request()
        self.last_said = None
        return self._either({"type": "item.completed", "item": {**self._tool, "status": "completed", **fields}}, plain)

    def notice(self, kind: Notice) -> list[Op]:
        if kind == "reconnect":
            return self._reconnect(1, DISCONNECTED)
        if kind == "unknown-frame":
            return self._either({"type": "telemetry.v9"}, "")
        message = "You are close to your usage limit."
        return self._either(
            {"type": "item.completed", "item": self._item("error", message=message)}, f"warning: {message}\n"
        )

    def _reconnect(self, attempt: int, why: str) -> list[Op]:
        count = f"Reconnecting... {attempt}/{RETRIES}"
        return self._either({"type": "error", "message": f"{count} ({why})"}, f"ERROR: {count}\n")

    def succeed(self, text: str, usage: bool = True) -> list[Op]:
        ops = (self.say(text) if text and text != self.last_said else []) + self._last_message(text)
        self.count_request()
        new, self._reported = self.requests - self._reported, self.requests
        in_session = self.sessions[self.session].requests  # Across resumes too.
        whole = {name: count * in_session for name, count in _USAGE.items()}
        if not self.answers_in_frames:
            used = whole["input_tokens"] - whole["cached_input_tokens"] + whole["output_tokens"]
            return [*ops, Send(STDERR, f"tokens used\n{used}\n"), Send(STDOUT, text + "\n", text)]
        if usage:
            self.spent += Spent(70 * new, 10 * new, 30 * new, reported=True)
        return [*ops, frame({"type": "turn.completed", "usage": whole if usage else {}})]

    def fail(self, name: Failure | None, text: str) -> list[Op]:
        if name == "refuses-to-start":
            return [Send(STDERR, f"{UNTRUSTED} {text}".rstrip() + "\n")]
        if name == "unknown-session":
            why = f"thread/resume failed: no rollout found for thread id {self.session} (code -32600)"
            return [Send(STDERR, f"Error: thread/resume: {why} {text}".rstrip() + "\n")]
        message, retries = failure(name, self.reset)
        ops = [op for attempt in range(1, retries + 1) for op in self._reconnect(attempt, message)]
        text = f"{message} {text}".strip()
        ops += self._last_message("") + self._either({"type": "error", "message": text}, f"ERROR: {text}\n")
        return ops + self._either({"type": "turn.failed", "error": {"message": text}}, f"ERROR: {text}\n", text)

    def replay(self, body: Frame, ending: str | None) -> list[Op]:
        kind, item = body.get("type"), body.get("item")
        if isinstance(item, dict) and item.get("type") == "agent_message":
            self.last_said = str(item.get("text"))
            return self._either(body, f"codex\n{self.last_said}\n", self.last_said)
        if kind != "turn.completed":
            plain = f"ERROR: {body.get('message')}\n" if kind == "error" else ""
            return self._either(body, plain)
        text = "\n".join(part for part in (self.last_said, ending) if part)
        ops = (self.say(text) if ending else []) + self._last_message(text)
        return [*ops, frame(body) if self.answers_in_frames else Send(STDOUT, text + "\n", text)]

    def _last_message(self, text: str) -> list[Op]:
        path = self.args.last("-o", "--output-last-message")
        return [WriteFile(path, text, is_asked_for=True)] if path else []

    def _item(self, kind: str, **fields: object) -> Frame:
        self._items += 1
        return {"id": f"item_{self._items - 1}", "type": kind, **fields}

    @staticmethod
    def speaks(body: Frame) -> bool:
        return str(body.get("type")).startswith(("thread.", "turn.", "item."))

    @staticmethod
    def ends(body: Frame) -> bool | None:
        return {"turn.completed": True, "turn.failed": False}.get(str(body.get("type")))
