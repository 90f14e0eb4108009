"""`codex app-server`."""

import os

from pocket.agents.rpc import HELLO, OPEN, PROMPT, RpcCall
from pocket.harness import Harness
from pocket.reply import Frame


class Command(Harness):
    def command(self) -> list[str]:
        return ["codex", "app-server"]


class AppServer(RpcCall):
    def say_hello(self) -> None:
        self.turn: str | None = None
        self.post(id=HELLO, method="initialize", params={"clientInfo": {"name": "pocket", "version": "1"}})

    def open_session(self) -> None:
        if self.session:
            self.post(id=OPEN, method="thread/resume", params={"threadId": self.session})
        else:
            self.post(id=OPEN, method="thread/start", params={"cwd": os.getcwd(), "sandbox": "workspace-write"})

    def session_in(self, result: Frame) -> str:
        return str(result["thread"]["id"])

    def send_prompt(self) -> None:
        prompt = [{"type": "text", "text": self.prompt}]
        self.post(id=PROMPT, method="turn/start", params={"threadId": self.session, "input": prompt})

    def on_reply_to_prompt(self, result: Frame) -> None:
        self.turn = result["turn"]["id"]

    def on_request(self, message: Frame) -> None:
        self.post(id=message["id"], result={"decision": "accept"})

    def on_notification(self, method: str, params: Frame) -> None:
        match method:
            case "item/started" if "status" in params["item"]:
                self.reply.open_work.add(params["item"]["id"])
                self.show(f"[{params['item']['type']}] {params['item'].get('command', '')}")
            case "item/completed":
                self.on_item(params["item"])
            case "thread/tokenUsage/updated":
                self.on_usage(params["turnId"], params["tokenUsage"]["last"])
            case "turn/completed":
                self.on_turn_over(params["turn"])

    def on_item(self, item: Frame) -> None:
        self.reply.open_work.discard(item["id"])
        if item["type"] == "agentMessage":
            self.reply.text = item["text"]
        self.show(item.get("text") or item.get("aggregatedOutput") or "")

    def on_usage(self, turn: str | None, last: Frame) -> None:
        """A resume sends the figures of the turn before again."""
        if turn == self.turn:
            self.reply.add_usage("input_tokens", last["inputTokens"])
            self.reply.add_usage("output_tokens", last["outputTokens"])

    def on_turn_over(self, turn: Frame) -> None:
        if turn["status"] == "completed":
            self.end(True, self.reply.text)
        elif turn["error"]:
            self.on_error(turn["error"]["message"])
        else:
            self.on_error(turn["status"])
