"""`gemini -p`: text, json and stream-json."""

import datetime
import json

from canary.agents.arguments import Flags
from canary.agents.ops import STDERR, STDOUT, Exit, Op, ReadStdin, Send, WriteFile
from canary.agents.persona import Frame, Opening, Persona, Query, frame, leave
from canary.agents.personas.api_errors import Refusal, refusal
from canary.history import Spent
from canary.spec import Failure
from canary.spec.scenario import Notice

VERSION = "0.72.0"
WHEN_CUT = "terminated"

_STDIN_PATIENCE_S = 0.5
_SUBCOMMANDS = "mcp extensions extension skills skill hooks hook gemma models"
_FORMATS = "text json stream-json"
_CHOICES = {"-o": _FORMATS, "--output-format": _FORMATS, "--approval-mode": "default auto_edit yolo plan"}
_BAD_INPUT_EXIT, _TURN_LIMIT_EXIT = 42, 53
_NO_PROMPT = (
    "No input provided via stdin. Input can be provided by piping data into gemini or using the --prompt option."
)
_UNTRUSTED = "\x1b[31mGemini CLI is not running in a trusted directory. To proceed, use `--skip-trust`."
# The failures that come before the first frame: their exit codes, and what stderr gets.
_AT_THE_START: dict[Failure, tuple[int, str]] = {
    "no-key": (41, "When using Gemini API, you must specify the GEMINI_API_KEY environment variable."),
    "refuses-to-start": (55, f"{_UNTRUSTED}\x1b[0m"),
    "unknown-session": (_BAD_INPUT_EXIT, 'Error resuming session: Invalid session identifier "{session}".'),
}


class Gemini(Persona):
    VERSION_LINE, USAGE = VERSION, "gemini [options] [command]"
    FLAGS = Flags(
        valued="""-p --prompt -i --prompt-interactive -m --model -o --output-format --approval-mode --session-id
            --session-file --delete-session""",
        optional="-r --resume -w --worktree",
        lists="""--include-directories --allowed-tools --allowed-mcp-server-names --policy --admin-policy -e
            --extensions""",
        switches="""-d --debug -y --yolo -s --sandbox --skip-trust --acp --experimental-acp -l --list-extensions
            --list-models --list-sessions --screen-reader --raw-output --accept-raw-output-risk -v --version
            -h --help""",
    )
    FAILS_BEFORE_OPENING = tuple(_AT_THE_START)

    def prepare(self) -> None:
        self._format = self.args.last("--output-format", "-o") or "text"
        self.answers_in_frames = self._format != "text"
        self._model = self.args.last("--model", "-m") or "auto"
        self._tool_calls = 0
        self._tool_id = ""

    def subcommand(self) -> Query | None:
        args = self.args
        if args.words and args.words[0] in _SUBCOMMANDS.split() and not args.has("-p", "--prompt"):
            return self.unplayed(" ".join(args.words[:2]))
        listing = next((flag for flag in args.flags if flag.startswith("--list-")), None)
        return self.unplayed(listing) if listing else None

    def open(self) -> Opening:
        args = self.args
        if (complaint := self._mistake_in_arguments()) and self.refuses(complaint):
            return (yield from leave(f"{complaint}\nUsage: gemini [options] [command]", 1))
        self.session = args.last("--session-id") or self.session
        wanted = args.last("--resume", "-r") or "latest"
        if args.has("--resume", "-r") and not self.resume(None if wanted == "latest" or wanted.isdigit() else wanted):
            yield from self.each([*self.fail("unknown-session", ""), Exit(_BAD_INPUT_EXIT)])
            return None
        piped = "" if self.invocation.stdin_is_terminal else (yield ReadStdin(_STDIN_PATIENCE_S))
        given = args.last("--prompt", "-p") or " ".join(args.words)
        prompt = "\n\n".join(part for part in (piped, given) if part)
        return prompt if prompt.strip() else (yield from leave(_NO_PROMPT, _BAD_INPUT_EXIT))

    def _mistake_in_arguments(self) -> str | None:
        args = self.args
        if args.lacking_value:
            return f"Not enough arguments following: {args.lacking_value[0].lstrip('-')}"
        if wrong := args.wrong_choice(_CHOICES):
            return f'Invalid values:\n  Argument: {wrong[0].lstrip("-")}, Given: "{wrong[1]}"'
        if args.has("-y", "--yolo") and args.has("--approval-mode"):
            return "Cannot use both --yolo (-y) and --approval-mode together. Use --approval-mode=yolo instead."
        return None

    def opening_frames(self) -> list[Op]:
        init = self._event("init", session_id=self.session, model=self._model)
        return init + self._event("message", role="user", content=self.prompt)

    def say(self, text: str, end: str = "\n") -> list[Op]:
        self.last_said = text
        if self._format == "text":
            return [Send(STDOUT, text + "\n", text)]
        chunks = self.chunks(text + end)
        return [op for one in chunks for op in self._event("message", one, role="assistant", content=one, delta=True)]

    def write(self, path: str, text: str) -> list[Op]:
        path = f"{self.cwd}/{path}"
        return [*self._use("write_file", file_path=path, content=text), WriteFile(path, text), *self._used("success")]

    def deny(self, path: str) -> list[Op]:
        why = 'Tool "write_file" not found. Did you mean one of: "read_file", "update_topic", "grep_search"?'
        ops = self._use("write_file", file_path=f"{self.cwd}/{path}", content="\n")
        ops += self._used("error", output=why, error={"type": "tool_not_registered", "message": why})
        return [*ops, Send(STDERR, f"Error executing tool write_file: {why}\n")]

    def start_tool(self, command: str) -> list[Op]:
        return self._use("run_shell_command", command=command)

    def end_tool(self, output: str) -> list[Op]:
        return self._used("success", output=output)

    def _use(self, name: str, **parameters: str) -> list[Op]:
        self._tool_calls += 1
        self._tool_id = f"{name}__{name}_{self._tool_calls}"
        return self._event("tool_use", tool_name=name, tool_id=self._tool_id, parameters=parameters)

    def _used(self, status: str, **fields: object) -> list[Op]:
        self.count_request()
        self.last_said = None
        return self._event("tool_result", tool_id=self._tool_id, status=status, **fields)

    def notice(self, kind: Notice) -> list[Op]:
        if kind == "reconnect":
            return [Send(STDERR, "Attempt 1 failed with status 503. Retrying with backoff...\n")]
        if kind == "unknown-frame":
            return self._event("telemetry_v9")
        return self._event("error", severity="warning", message="You are close to your usage limit.")

    def succeed(self, text: str, usage: bool = True) -> list[Op]:
        ops = self.say(text, "") if text and text != self.last_said else []
        self.count_request()
        if self._format == "text":
            return ops or [Send(STDOUT, "")]
        if self._format == "json":
            whole = {"session_id": self.session, "response": text, **({"stats": self._json_stats()} if usage else {})}
            return [Send(STDOUT, json.dumps(whole, indent=2, ensure_ascii=False), text)]
        return ops + self._event("result", status="success", **({"stats": self._stream_stats()} if usage else {}))

    def fail(self, name: Failure | None, text: str) -> list[Op]:
        if name in _AT_THE_START:
            self.failure_exit_code, message = _AT_THE_START[name]
            return [Send(STDERR, f"{message.format(session=self.session)} {text}".rstrip() + "\n")]
        error = refusal(name, text, self.reset, WHEN_CUT)
        if name == "empty-reply" and self._format == "stream-json":
            self.failure_exit_code = 0
            said = self._event("error", error.message, severity="error", message=error.message)
            return said + self._event("result", status="error", stats=self._stream_stats())
        if name == "max-turns":
            self.failure_exit_code = _TURN_LIMIT_EXIT
            return self._end_in_error("FatalTurnLimitedError", error.message, error)
        # The exit code is the HTTP status, of which a process has room for one byte.
        self.failure_exit_code = error.status % 256 if error.status and self._format != "text" else 1
        ops = self.say("Hello from", "") if name == "cut-stream" else []
        if error.is_retried:
            ops.append(Send(STDERR, f"Attempt 1 failed with status {error.status}. Retrying with backoff...\n"))
        ops.append(Send(STDERR, f"Error when talking to Gemini API _ApiError: {error.message}\n"))
        return ops + self._end_in_error("Error", f"[API Error: {error.message}]", error)

    def _end_in_error(self, kind: str, in_stream: str, error: Refusal) -> list[Op]:
        if self._format == "text":
            return [Send(STDERR, f"An unexpected critical error occurred: {error.message}\n", error.message)]
        if self._format == "json":
            code = error.status or self.failure_exit_code
            whole = {"session_id": self.session, "error": {"type": kind, "message": error.message, "code": code}}
            return [Send(STDERR, json.dumps(whole, indent=2, ensure_ascii=False) + "\n", error.message)]
        fields = {"type": kind, "message": in_stream}
        return self._event("result", error.message, status="error", error=fields, stats=self._stream_stats())

    def _tokens(self) -> Frame:
        """For this process alone. `input_tokens` has the cached ones in it."""
        count = self.requests
        self.spent = Spent(70 * count, 10 * count, 30 * count, reported=True)
        counts = {"total_tokens": 110, "input_tokens": 100, "output_tokens": 10, "cached": 30, "input": 70}
        return {name: each * count for name, each in counts.items()}

    def _stream_stats(self) -> Frame:
        tokens = self._tokens()
        return {**tokens, "duration_ms": 1, "tool_calls": self._tool_calls, "models": {self._model: tokens}}

    def _json_stats(self) -> Frame:
        counted = self._tokens()
        names = {"input": "input", "prompt": "input_tokens", "candidates": "output_tokens", "total": "total_tokens"}
        tokens = {name: counted[key] for name, key in names.items()} | {"cached": counted["cached"]}
        api = {"totalRequests": self.requests, "totalErrors": 0, "totalLatencyMs": 1}
        return {
            "models": {self._model: {"api": api, "tokens": {**tokens, "thoughts": 0, "tool": 0}}},
            "tools": {"totalCalls": self._tool_calls, "totalSuccess": self._tool_calls, "totalFail": 0, "byName": {}},
            "files": {"totalLinesAdded": 0, "totalLinesRemoved": 0},
        }

    def _event(self, kind: str, said: str | None = None, /, **fields: object) -> list[Op]:
        if self._format != "stream-json":
            return []
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return [frame({"type": kind, "timestamp": now, **fields}, said)]
