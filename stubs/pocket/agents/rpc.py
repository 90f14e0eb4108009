"""One turn of a long-lived agent. Each call starts it anew, and goes on with the session of the call before."""

import json
from typing import Any

from pocket.call import Call
from pocket.harness import FOLDER
from pocket.pipes import Pipes
from pocket.reply import Frame

SESSION = FOLDER / "session"
HELLO, OPEN, PROMPT = 1, 2, 3  # The ids of our requests.


class RpcCall(Call):
    def open_pipes(self, prompt: str) -> Pipes:
        self.prompt = prompt
        self.session = SESSION.read_text() if SESSION.exists() else ""
        self.is_prompted = False
        self.pipes = Pipes(self.process, b"")
        self.pipes.has_more_to_send = True
        self.say_hello()
        return self.pipes

    def post(self, **message: Any) -> None:
        self.pipes.send(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def hear(self, stream: str, line: bytes) -> None:
        try:
            message = json.loads(self.callbacks.mask(line.decode(errors="replace")))
        except (ValueError, RecursionError):
            message = None
        is_rpc = isinstance(message, dict) and ("id" in message or "method" in message)
        if stream == "stdout" and is_rpc:
            self.reply.began = True
            self.on_message(message)
        else:
            super().hear(stream, line)

    def on_message(self, message: Frame) -> None:
        """Each side numbers its own requests, so an id alone does not tell a reply from a request."""
        if "method" not in message:
            self.on_reply(message)
        elif "id" in message:
            self.on_request(message)
        else:
            self.on_notification(message["method"], message.get("params") or {})

    def on_reply(self, message: Frame) -> None:
        if "error" in message:
            self.on_error(message["error"]["message"])
        elif message["id"] == HELLO:
            self.open_session()
        elif message["id"] == OPEN:
            self.session = self.session or self.session_in(message["result"])
            SESSION.write_text(self.session)
            self.is_prompted = True
            self.send_prompt()
        else:
            self.on_reply_to_prompt(message["result"])

    def on_error(self, text: str) -> None:
        self.show(text)
        self.end(False, text)

    def show(self, text: str) -> None:
        self.add_to_transcript(text.removesuffix("\n"))

    def end(self, succeeded: bool, text: str) -> None:
        self.reply.end(succeeded, text)
        self.pipes.has_more_to_send = False

    def say_hello(self) -> None:
        raise NotImplementedError

    def open_session(self) -> None:
        raise NotImplementedError

    def session_in(self, result: Frame) -> str:
        raise NotImplementedError

    def send_prompt(self) -> None:
        raise NotImplementedError

    def on_reply_to_prompt(self, result: Frame) -> None:
        raise NotImplementedError

    def on_request(self, message: Frame) -> None:
        raise NotImplementedError

    def on_notification(self, method: str, params: Frame) -> None:
        raise NotImplementedError
