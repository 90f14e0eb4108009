"""An agent on ACP."""

import os

from pocket.agents.rpc import HELLO, OPEN, PROMPT, RpcCall
from pocket.harness import Harness
from pocket.reply import Frame

_COMMANDS = {"gemini": ["gemini", "--acp"], "opencode": ["opencode", "acp"]}


class Command(Harness):
    def command(self) -> list[str]:
        return _COMMANDS.get(self.options.agent, ["claude-agent-acp"])


class Acp(RpcCall):
    def say_hello(self) -> None:
        self.post(id=HELLO, method="initialize", params={"protocolVersion": 1, "clientCapabilities": {}})

    def open_session(self) -> None:
        params = {"cwd": os.getcwd(), "mcpServers": []}
        if self.session:
            self.post(id=OPEN, method="session/load", params={**params, "sessionId": self.session})
        else:
            self.post(id=OPEN, method="session/new", params=params)

    def session_in(self, result: Frame) -> str:
        return str(result["sessionId"])

    def send_prompt(self) -> None:
        prompt = [{"type": "text", "text": self.prompt}]
        self.post(id=PROMPT, method="session/prompt", params={"sessionId": self.session, "prompt": prompt})

    def on_reply_to_prompt(self, result: Frame) -> None:
        if usage := result.get("usage"):
            self.reply.usage = {"input_tokens": usage["inputTokens"], "output_tokens": usage["outputTokens"]}
        self.end(result["stopReason"] == "end_turn", self.reply.text)

    def on_error(self, text: str) -> None:
        """The reply may only say that a login is needed, where the agent's last words say why."""
        last_words = self.reply.text.rstrip().rpartition("\n")[2]
        super().on_error(text if last_words in text else f"{text}: {last_words}")

    def on_request(self, message: Frame) -> None:
        allow = next(option for option in message["params"]["options"] if option["kind"] == "allow_once")
        self.post(id=message["id"], result={"outcome": {"outcome": "selected", "optionId": allow["optionId"]}})

    def on_notification(self, method: str, params: Frame) -> None:
        """What comes before the prompt is the old session, played again."""
        if method == "session/update" and self.is_prompted:
            self.on_update(params["update"])

    def on_update(self, update: Frame) -> None:
        match update["sessionUpdate"]:
            case "agent_message_chunk":
                self.on_chunk(update["content"]["text"])
            case "tool_call":
                self.reply.open_work.add(update["toolCallId"])
                self.show(f"[{update['kind']}] {update['title']}")
            case "tool_call_update":
                self.reply.open_work.discard(update["toolCallId"])
                self.reply.text = ""
                for part in update.get("content", []):
                    self.show(part["content"]["text"])

    def on_chunk(self, text: str) -> None:
        self.reply.text += text
        self.show(text)
