"""One turn of `codex app-server`. However it goes, it ends in `turn/completed`."""

import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from canary.agents.long_lived.agent import LongLivedAgent, RequestId, Turn
from canary.agents.ops import STDERR, Exit, Op, Send, WriteFile
from canary.agents.persona import Frame
from canary.agents.personas import codex_schema
from canary.agents.personas.codex_errors import DISCONNECTED, RETRIES, UNTRUSTED, failure
from canary.history import Spent
from canary.spec import Failure
from canary.spec.scenario import LIMITS_THAT_RESET, Notice

_CONTEXT_TOKENS = 258_400
_USAGE = {
    "totalTokens": 110,
    "inputTokens": 100,  # The cached ones are part of it.
    "cachedInputTokens": 30,
    "cacheWriteInputTokens": 0,
    "outputTokens": 10,
    "reasoningOutputTokens": 0,
}
# For some failures it is an object, and for others a text.
_ERROR_INFO: dict[Failure | None, object] = {
    "bad-key": {"httpConnectionFailed": {"httpStatusCode": 401}},
    "rate-limit": {"responseTooManyFailedAttempts": {"httpStatusCode": 429}},
    "server-error": "internalServerError",
    "prompt-too-long": "contextWindowExceeded",
    **dict.fromkeys((*LIMITS_THAT_RESET, "no-credit"), "usageLimitExceeded"),
}


@dataclass
class OpenThread:
    cwd: str
    model: str
    approval_policy: str | Frame = "on-request"
    sandbox: str = "read-only"


def token_usage(agent: LongLivedAgent, thread: str, turn: str) -> Send:
    """`total` is of the whole thread, and `last` of one request."""
    total = {name: count * agent.sessions[thread].requests for name, count in _USAGE.items()}
    usage = {"total": total, "last": _USAGE, "modelContextWindow": _CONTEXT_TOKENS}
    params = {"threadId": thread, "turnId": turn, "tokenUsage": usage}
    return agent.message(method="thread/tokenUsage/updated", params=params)


class AppServerTurn(Turn):
    IS_BILLED_BY_STEP = True

    def __init__(self, agent: LongLivedAgent, request_id: RequestId, name: str, thread: OpenThread) -> None:
        super().__init__(agent, request_id, name, thread.cwd)
        self._thread = thread

    def prepare(self) -> None:
        self.id = self.new_id()
        self._item: Frame = {}  # The one that has started.
        self._last_message: list[Frame] = []

    def described(self, status: str, error: Frame | None = None) -> Frame:
        items = self._last_message if status == "completed" else []
        return {"id": self.id, "items": items, "status": status, "error": error}

    def mistake_in_request(self) -> str | None:
        return codex_schema.mistake_in(self.schema)

    def opening_frames(self) -> list[Op]:
        started = self._of_thread("turn/started", turn=self.described("inProgress"))
        echo = [{"type": "text", "text": self.prompt, "text_elements": []}]
        return [self._status("active", activeFlags=[]), started, self._start("userMessage", content=echo), self._end()]

    def say(self, text: str) -> list[Op]:
        self.last_said = text
        self.sessions[self.session].messages.append(("agent", text))
        started = self._start("agentMessage", text="")
        item_id = self._item["id"]
        deltas = [self._of_turn("item/agentMessage/delta", itemId=item_id, delta=one) for one in self.chunks(text)]
        ended = self._end(text, text=text)
        self._last_message = [self._item]
        return [started, *deltas, ended]

    def write(self, path: str, text: str) -> list[Op]:
        return [self._start_change(path, text), WriteFile(f"{self.cwd}/{path}", text), *self._end_tool("completed")]

    def deny(self, path: str) -> list[Op]:
        return [self._start_change(path, "\n"), *self._end_tool("declined")]

    def start_tool(self, command: str) -> list[Op]:
        fields: Frame = {"commandActions": [], "aggregatedOutput": None, "exitCode": None}
        return [self._start("commandExecution", command=command, cwd=self.cwd, status="inProgress", **fields)]

    def end_tool(self, output: str) -> list[Op]:
        return self._end_tool("completed", aggregatedOutput=output, exitCode=0)

    def ask(self, command: str, same_id: bool) -> Generator[Op, Any, None]:
        yield from self.each(self.start_tool(command))
        decision = "accept"
        if self._thread.approval_policy != "never":
            yield self._status("active", activeFlags=["waitingOnApproval"])
            ids = {"threadId": self.session, "turnId": self.id, "itemId": self._item["id"]}
            params = {**ids, "startedAtMs": _now_ms(), "command": command, "cwd": self.cwd}
            result = yield from self.request("item/commandExecution/requestApproval", params, same_id)
            decision = str(result.get("decision"))
            yield self._of_thread("serverRequest/resolved", requestId=self.asked_as)
            yield self._status("active", activeFlags=[])
        yield from self.each(self.end_tool("") if "accept" in decision else self._end_tool("declined"))

    def _start_change(self, path: str, text: str) -> Send:
        change = {"path": f"{self.cwd}/{path}", "kind": {"type": "add"}, "diff": text}
        return self._start("fileChange", changes=[change], status="inProgress")

    def _end_tool(self, status: str, **fields: object) -> list[Op]:
        self.last_said = None
        return [self._end(status=status, **fields), self._count()]

    def notice(self, kind: Notice) -> list[Op]:
        if kind == "reconnect":
            return [self._reconnect(1, DISCONNECTED)]
        if kind == "unknown-frame":
            return [self.agent.message(method="telemetry/v9", params={})]
        limits = {"limitId": "codex", "primary": {"usedPercent": 95}}
        return [self.agent.message(method="account/rateLimits/updated", params={"rateLimits": limits})]

    def succeed(self, text: str, usage: bool = True) -> list[Op]:
        ops = self.say(text) if text and text != self.last_said else []
        if usage:
            ops.append(self._count())
        return ops + self._complete("completed")

    def fail(self, name: Failure | None, text: str) -> list[Op]:
        if name == "refuses-to-start":
            return [Send(STDERR, f"{UNTRUSTED} {text}".rstrip() + "\n"), Exit(1)]
        if name == "unknown-session":
            name, text = None, f"thread not found: {self.session} {text}"
        message, retries = failure(name, self.reset)
        reconnects = [self._reconnect(attempt, message) for attempt in range(1, retries + 1)]
        info = _ERROR_INFO.get(name, "other")
        error = {"message": f"{message} {text}".strip(), "codexErrorInfo": info, "additionalDetails": None}
        last = self._of_turn("error", error=error, willRetry=False)
        return [*self.begin(), *reconnects, last, *self._complete("failed", error)]

    def cancelled(self) -> list[Op]:
        return self._complete("interrupted")

    def _reconnect(self, attempt: int, why: str) -> Send:
        info = {"responseStreamDisconnected": {"httpStatusCode": None}}
        error = {"message": f"Reconnecting... {attempt}/{RETRIES}", "codexErrorInfo": info, "additionalDetails": why}
        return self._of_turn("error", error=error, willRetry=True)

    def _complete(self, status: str, error: Frame | None = None) -> list[Op]:
        ended = self._of_thread("turn/completed", turn=self.described(status, error))
        return [self._status("systemError" if error else "idle"), ended]

    def _count(self) -> Send:
        self.count_request()
        self.spent += Spent(70, 10, 30, reported=True)
        return token_usage(self.agent, self.session, self.id)

    def _start(self, kind: str, **fields: object) -> Send:
        self._item = {"type": kind, "id": self.new_id(), **fields}
        return self._of_turn("item/started", item=self._item, startedAtMs=_now_ms())

    def _end(self, said: str | None = None, /, **fields: object) -> Send:
        self._item = {**self._item, **fields}
        params = {"threadId": self.session, "turnId": self.id, "item": self._item, "completedAtMs": _now_ms()}
        return self.agent.message(said, method="item/completed", params=params)

    def _status(self, kind: str, **fields: object) -> Send:
        return self._of_thread("thread/status/changed", status={"type": kind, **fields})

    def _of_turn(self, method: str, **params: object) -> Send:
        return self._of_thread(method, turnId=self.id, **params)

    def _of_thread(self, method: str, **params: object) -> Send:
        return self.agent.message(method=method, params={"threadId": self.session, **params})


def _now_ms() -> int:
    return round(time.time() * 1000)
