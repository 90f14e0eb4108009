"""One prompt on ACP: its text comes only in chunks, and its reply has none."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from canary.agents.long_lived.acp_makers import Maker
from canary.agents.long_lived.agent import LongLivedAgent, RequestId, Turn
from canary.agents.ops import STDERR, Exit, Op, Send, ServerCommand, WriteFile
from canary.agents.persona import Frame
from canary.history import Spent
from canary.spec import Failure
from canary.spec.scenario import Notice

_CONTEXT_TOKENS = 200_000
_OPTION_KINDS = ("allow_once", "allow_always", "reject_once")


@dataclass
class OpenSession:
    cwd: str
    mode: str
    servers: dict[str, ServerCommand]
    model: str = "default"


def update(agent: LongLivedAgent, session: str, name: str, said: str | None = None, **fields: object) -> Send:
    params = {"sessionId": session, "update": {"sessionUpdate": name, **fields}}
    return agent.message(said, method="session/update", params=params)


class AcpTurn(Turn):
    def __init__(
        self, agent: LongLivedAgent, request_id: RequestId, name: str, session: OpenSession, maker: Maker
    ) -> None:
        super().__init__(agent, request_id, name, session.cwd)
        self._open = session
        self._maker = maker

    def prepare(self) -> None:
        self._tool: Frame = {}

    def opening_frames(self) -> list[Op]:
        return []

    def servers(self) -> dict[str, ServerCommand]:
        return self._open.servers

    def say(self, text: str, end: str = "\n") -> list[Op]:
        self.last_said = text
        self.sessions[self.session].messages.append(("agent", text + end))
        return [self._update("agent_message_chunk", one, content=_text(one)) for one in self.chunks(text + end)]

    def write(self, path: str, text: str) -> list[Op]:
        return [*self._start_edit(path, text), WriteFile(f"{self.cwd}/{path}", text), *self._end_tool("completed")]

    def deny(self, path: str) -> list[Op]:
        return self._start_edit(path, "\n") + self._end_tool("failed", "The user rejected this tool call.")

    def start_tool(self, command: str) -> list[Op]:
        return self._start_tool("execute", command, rawInput={"command": command})

    def end_tool(self, output: str) -> list[Op]:
        return self._end_tool("completed", output)

    def ask(self, command: str, same_id: bool) -> Generator[Op, Any, None]:
        yield from self.each(self.start_tool(command))
        is_allowed = True
        if self._open.mode not in self._maker.modes_that_never_ask:
            ids = self._maker.option_ids
            options = [
                {"optionId": one, "name": one, "kind": kind} for one, kind in zip(ids, _OPTION_KINDS, strict=True)
            ]
            params = {"sessionId": self.session, "toolCall": self._tool, "options": options}
            outcome = (yield from self.request("session/request_permission", params, same_id)).get("outcome")
            is_allowed = isinstance(outcome, dict) and outcome.get("optionId") in ids[:2]
        yield from self.each(self._end_tool("completed" if is_allowed else "failed"))

    def _start_edit(self, path: str, text: str) -> list[Op]:
        whole = f"{self.cwd}/{path}"
        diff = {"type": "diff", "path": whole, "oldText": None, "newText": text}
        return self._start_tool("edit", f"Write {path}", content=[diff], locations=[{"path": whole}])

    def _start_tool(self, kind: str, title: str, **fields: object) -> list[Op]:
        number = self.sessions[self.session].requests + 1
        self._tool = {"toolCallId": f"toolu_{number}", "title": title, "kind": kind, "status": "pending", **fields}
        return [self._update("tool_call", **self._tool)]

    def _end_tool(self, status: str, output: str = "") -> list[Op]:
        self.count_request()
        self.last_said = None
        fields: Frame = {"content": [{"type": "content", "content": _text(output)}]} if output else {}
        return [self._update("tool_call_update", toolCallId=self._tool["toolCallId"], status=status, **fields)]

    def notice(self, kind: Notice) -> list[Op]:
        if kind == "unknown-frame":
            return [self.agent.message(method="_telemetry/v9", params={})]
        text = "[Retry 1/2] Retrying..." if kind == "reconnect" else "You are close to your usage limit."
        return [self._update("agent_thought_chunk", content=_text(text))]

    def succeed(self, text: str, usage: bool = True) -> list[Op]:
        ops = self.say(text, "") if text and text != self.last_said else []
        self.count_request()
        if not usage:
            return [*ops, self.agent.reply(self.request_id, stopReason="end_turn")]
        reply = self.agent.reply(self.request_id, stopReason="end_turn", usage=self._usage())
        return [*ops, self._usage_update(), reply]

    def fail(self, name: Failure | None, text: str) -> list[Op]:
        if name == "refuses-to-start":
            return [Send(STDERR, f"Error: the agent cannot start here. {text}".rstrip() + "\n"), Exit(1)]
        if name == "unknown-session":
            error = {"code": self._maker.unknown_session_code, "message": f"Session not found: {text or self.session}"}
            return [self.agent.message(id=self.request_id, error=error)]
        failed = self._maker.failed(name, text, self.reset)
        ops = self.say("Hello from") if name == "cut-stream" else []
        if failed.said:
            ops += self.say(failed.said, "")
        return [*ops, self.agent.message(id=self.request_id, error=failed.error)]

    def cancelled(self) -> list[Op]:
        return [self.agent.reply(self.request_id, stopReason="cancelled")]

    def _usage(self) -> Frame:
        count = 1 if self._maker.reports_last_request_only else self.requests
        fresh = 70 if self._maker.counts_cache_as_input else 100
        cost_usd = (self._maker.cost_usd or 0.0) * self.requests
        self.spent = Spent(fresh * count, 10 * count, 30 * count, 0, cost_usd, reported=True)
        each = {"inputTokens": 100, "outputTokens": 10, "cachedReadTokens": 30, "totalTokens": fresh + 40}
        return {name: tokens * count for name, tokens in each.items()}

    def _usage_update(self) -> Send:
        """The cost is that of the whole session, also after it was loaded again."""
        fields: Frame = {"used": 140, "size": _CONTEXT_TOKENS}
        if self._maker.cost_usd:
            amount = round(self._maker.cost_usd * self.sessions[self.session].requests, 6)
            fields["cost"] = {"amount": amount, "currency": "USD"}
        return self._update("usage_update", **fields)

    def _update(self, name: str, said: str | None = None, **fields: object) -> Send:
        return update(self.agent, self.session, name, said, **fields)


def _text(text: str) -> Frame:
    return {"type": "text", "text": text}
