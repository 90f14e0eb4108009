"""`codex exec`, plain and with `--json`."""

import posixpath
import random
from typing import Any

from canary.agents.ops import STDERR, STDOUT, Invocation, Op, ReadStdin, Send, WriteFile
from canary.agents.persona import Opening, Persona, frame, leave, parse_arguments

VERSION = "0.177.3"

_VALUED = """-o --output-last-message -m --model -s --sandbox -c --config -C --cd --add-dir --output-schema --color
    -i --image -p --profile -a --ask-for-approval""".split()  # noqa: SIM905

_USAGE = {
    "input_tokens": 100,
    "cached_input_tokens": 30,
    "cache_write_input_tokens": 0,
    "output_tokens": 10,
    "reasoning_output_tokens": 4,
}


class Codex(Persona):
    def __init__(self, invocation: Invocation, rng: random.Random) -> None:
        super().__init__(invocation, rng)
        self._args = parse_arguments(invocation.argv, _VALUED)
        self._json = self._args.has("--json", "--experimental-json")
        self._cwd = posixpath.normpath(posixpath.join(invocation.cwd, self._args.last("-C", "--cd") or "."))
        self._thread = self.new_id()
        self._last_said: str | None = None
        self._items = 0
        self._requests = 1

    def open(self) -> Opening:
        if self._args.has("--version", "-V"):
            return (yield from leave(f"codex-cli {VERSION}", 0))
        if self._args.has("--help", "-h"):
            return (yield from leave(f"Usage: codex exec [OPTIONS] [PROMPT]\n\n--json {' '.join(_VALUED)}", 0))
        command, *words = self._args.words or [""]
        if command not in ("exec", "e"):
            return (yield from leave("error: this stub plays `codex exec` only", 2))
        if words[:1] == ["resume"]:
            resumes_last = self._args.has("--last") or len(words) < 2
            self._thread, words = (self._thread, words[1:]) if resumes_last else (words[1], words[2:])
        self.prompt = " ".join(words)
        if self.prompt in ("", "-"):
            if not self.prompt:
                yield Send(STDERR, "Reading prompt from stdin...\n")
            self.prompt = "" if self.invocation.stdin_is_terminal else (yield ReadStdin())
        elif not self.invocation.stdin_is_terminal:
            yield Send(STDERR, "Reading additional input from stdin...\n")
            if more := (yield ReadStdin()):
                self.prompt += f"\n\n<stdin>\n{more}\n</stdin>"
        if not self.prompt.strip():
            return (yield from leave("No prompt provided via stdin.", 1))
        return self.prompt

    def _begin(self) -> list[Op]:
        if self._json:
            return [frame({"type": "thread.started", "thread_id": self._thread}), frame({"type": "turn.started"})]
        facts = {
            "workdir": self._cwd,
            "model": self._args.last("-m", "--model") or "gpt-stub",
            "provider": "stub",
            "approval": "never",
            "sandbox": self._args.last("-s", "--sandbox") or "read-only",
            "session id": self._thread,
        }
        banner = "".join(f"{name}: {value}\n" for name, value in facts.items())
        return [Send(STDERR, f"OpenAI Codex v{VERSION}\n--------\n{banner}--------\nuser\n{self.prompt}\n")]

    def say(self, text: str) -> list[Op]:
        self._last_said = text
        if not self._json:
            return [Send(STDERR, f"codex\n{text}\n", text)]
        return [frame({"type": "item.completed", "item": self._item("agent_message", text=text)}, text)]

    def write(self, path: str, text: str) -> list[Op]:
        path = f"{self._cwd}/{path}"
        self._requests += 1
        self._last_said = None
        if not self._json:
            return [WriteFile(path, text), Send(STDERR, f"apply patch\npatch: completed\n{path}\n")]
        item = self._item("file_change", changes=[{"path": path, "kind": "add"}])
        return [
            frame({"type": "item.started", "item": {**item, "status": "in_progress"}}),
            WriteFile(path, text),
            frame({"type": "item.completed", "item": {**item, "status": "completed"}}),
        ]

    def succeed(self, text: str) -> list[Op]:
        ops = (self.say(text) if text and text != self._last_said else []) + self._last_message(text)
        usage = {name: count * self._requests for name, count in _USAGE.items()}
        if self._json:
            return [*ops, frame({"type": "turn.completed", "usage": usage})]
        used = usage["input_tokens"] - usage["cached_input_tokens"] + usage["output_tokens"]
        return [*ops, Send(STDERR, f"tokens used\n{used}\n"), Send(STDOUT, text + "\n", text)]

    def fail(self, text: str) -> list[Op]:
        if not self._json:
            return [*self._last_message(""), Send(STDERR, f"ERROR: {text}\n" * 2, text)]
        failed = frame({"type": "turn.failed", "error": {"message": text}}, text)
        return [*self._last_message(""), frame({"type": "error", "message": text}), failed]

    def _last_message(self, text: str) -> list[Op]:
        path = self._args.last("-o", "--output-last-message")
        return [WriteFile(path, text)] if path else []

    def _item(self, kind: str, **fields: object) -> dict[str, Any]:
        self._items += 1
        return {"id": f"item_{self._items - 1}", "type": kind, **fields}
