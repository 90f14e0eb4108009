"""`opencode run`, plain and with `--format json`. It has no opening frame, and no frame for its result."""

import posixpath
import time

from canary.agents.arguments import Flags
from canary.agents.ops import STDERR, STDOUT, Exit, Op, ReadStdin, Send, WriteFile
from canary.agents.persona import Frame, Opening, Persona, Query, frame, leave
from canary.agents.personas.api_errors import refusal
from canary.history import Spent
from canary.spec import Failure
from canary.spec.scenario import Notice

VERSION = "1.19.5"
COST_USD = 0.000459
WHEN_CUT = "Connection reset by server"

_ATTEMPTS = 6
_ERROR = "\x1b[91m\x1b[1mError: \x1b[0m"  # In colour, even on a pipe.
_USAGE = "opencode run [message..]\n\nrun opencode with a message"
_TOKENS = {"total": 140, "input": 100, "output": 10, "reasoning": 0, "cache": {"write": 0, "read": 30}}
_SUBCOMMANDS = "mcp debug providers auth agent upgrade models stats export import session plugin db completion"
_CHOICES = {"--format": "default json", "--log-level": "DEBUG INFO WARN ERROR"}
_AT_THE_START: dict[Failure, str] = {
    "unknown-session": "Session not found",
    "refuses-to-start": "Config file is not valid JSON(C)",
}


class OpenCode(Persona):
    VERSION_LINE, USAGE = VERSION, "opencode run [message..]"
    FLAGS = Flags(
        valued="""--log-level --command -s --session -m --model --agent --format --title --attach -p --password -u
            --username --dir --port --variant --hostname --cwd""",
        lists="-f --file",
        switches="""-h --help -v --version --print-logs --pure -c --continue --fork --thinking -i --interactive --auto
            --dangerously-skip-permissions""",
    )
    IS_BILLED_BY_STEP = True

    def prepare(self) -> None:
        self.session = f"ses_{self.session.replace('-', '')[:26]}"
        self.cwd = posixpath.normpath(posixpath.join(self.cwd, self.args.last("--dir") or "."))
        self.answers_in_frames = self.args.last("--format") == "json"
        self._parts = 0
        self._in_step = False
        self._command = ""

    def subcommand(self) -> Query | None:
        args = self.args
        if args.words and args.words[0] in _SUBCOMMANDS.split():
            return self.unplayed(" ".join(args.words[:2]))
        return None

    def open(self) -> Opening:
        args = self.args
        command, *words = args.words or [""]
        if command != "run":
            return (yield from leave("error: this stub plays `opencode run` and `opencode acp` only", 1))
        # It never says which argument is wrong.
        if (args.dashed_words or args.wrong_choice(_CHOICES)) and self.refuses("an argument is wrong"):
            return (yield from leave(_USAGE, 1))
        if args.has("--session", "-s", "--continue", "-c") and not self.resume(args.last("--session", "-s")):
            yield from self.each([*self.fail("unknown-session", ""), Exit(1)])
            return None
        piped = "" if self.invocation.stdin_is_terminal else (yield ReadStdin())
        prompt = "\n".join(part for part in (" ".join(words), piped) if part)
        return prompt if prompt.strip() else (yield from leave(f"{_ERROR}You must provide a message or a command", 1))

    def opening_frames(self) -> list[Op]:
        model = (self.args.last("--model", "-m") or "stub").rpartition("/")[2]
        return [] if self.answers_in_frames else [Send(STDERR, f"\x1b[0m\n> build · {model}\n\x1b[0m\n")]

    def say(self, text: str) -> list[Op]:
        self.last_said = text
        if not self.answers_in_frames:
            return [Send(STDOUT, text + "\n", text)]
        return self._start_step() + self._part("text", {"type": "text", "text": text, "time": _span()}, text)

    def write(self, path: str, text: str) -> list[Op]:
        given, done = {"filePath": f"{self.cwd}/{path}", "content": text}, "Wrote file successfully."
        state = {"status": "completed", "input": given, "output": done, "metadata": {}, "title": path}
        return [WriteFile(given["filePath"], text), *self._tool("write", state, f"← \x1b[0mWrite {path}\n{done}")]

    def deny(self, path: str) -> list[Op]:
        why = "The user rejected permission to use this specific tool call."
        state = {"status": "error", "input": {"filePath": f"{self.cwd}/{path}", "content": "\n"}, "error": why}
        asked = Send(STDERR, f"\x1b[93m\x1b[1m! \x1b[0mpermission requested: edit ({path}); auto-rejecting\n")
        return [asked, *self._tool("write", state, f"✗ \x1b[0mWrite {path} failed")]

    def start_tool(self, command: str) -> list[Op]:
        """A tool call is printed only when it has ended."""
        self._command = command
        return self._start_step()

    def end_tool(self, output: str) -> list[Op]:
        state = {"status": "completed", "input": {"command": self._command}, "output": output, "metadata": {}}
        return self._tool("bash", {**state, "title": self._command}, f"$ \x1b[0m{self._command}\n{output}")

    def _tool(self, name: str, state: Frame, plain: str) -> list[Op]:
        self.last_said = None
        part = {"type": "tool", "tool": name, "callID": f"toolu_{self.requests + 1}"}
        shown = self._start_step() + self._part("tool_use", {**part, "state": {**state, "time": _span()}})
        return [*(shown or [Send(STDERR, f"\x1b[0m{plain}\n")]), *self._finish_step("tool-calls")]

    def notice(self, kind: Notice) -> list[Op]:
        """It retries in silence, and warns of no limit."""
        return self._event("telemetry_v9", {}) if kind == "unknown-frame" else []

    def succeed(self, text: str, usage: bool = True) -> list[Op]:
        ops = self.say(text) if text and text != self.last_said else []
        return [*ops, *self._start_step(), *self._finish_step("stop", usage)] or [Send(STDOUT, "")]

    def fail(self, name: Failure | None, text: str) -> list[Op]:
        if name in _AT_THE_START:
            return [Send(STDERR, f"{_ERROR}{_AT_THE_START[name]} {text}".rstrip() + "\n")]
        is_cut = name == "cut-stream"
        error = refusal(name, text, self.reset, WHEN_CUT)
        if not self.answers_in_frames:
            return [Send(STDERR, f"{_ERROR}{error.message}\n", error.message)]
        ops: list[Op] = []
        if is_cut:
            for _ in range(_ATTEMPTS):
                ops += self._part("step_start", {"type": "step-start"})
        data: Frame = {"message": error.message, "isRetryable": error.is_retried or is_cut}
        if error.status:
            data["statusCode"] = error.status
        return ops + self._event("error", {"error": {"name": "APIError", "data": data}}, error.message)

    def _start_step(self) -> list[Op]:
        was_in_step, self._in_step = self._in_step, True
        return [] if was_in_step else self._part("step_start", {"type": "step-start"})

    def _finish_step(self, reason: str, usage: bool = True) -> list[Op]:
        """Tokens and cost are those of the one step."""
        counted = {"tokens": _TOKENS, "cost": COST_USD} if usage else {}
        ops = self._part("step_finish", {"reason": reason, "type": "step-finish", **counted})
        if usage and self.answers_in_frames:
            self.spent += Spent(100, 10, 30, 0, COST_USD, reported=True)
        self._in_step = False
        self.count_request()
        return ops

    def _part(self, kind: str, fields: Frame, said: str | None = None) -> list[Op]:
        self._parts += 1
        ids = {"id": f"prt_{self._parts}", "messageID": f"msg_{self.requests + 1}", "sessionID": self.session}
        return self._event(kind, {"part": {**ids, **fields}}, said)

    def _event(self, kind: str, fields: Frame, said: str | None = None) -> list[Op]:
        body = {"type": kind, "timestamp": _span()["end"], "sessionID": self.session, **fields}
        return [frame(body, said)] if self.answers_in_frames else []


def _span() -> dict[str, int]:
    now_ms = round(time.time() * 1000)
    return {"start": now_ms, "end": now_ms}
