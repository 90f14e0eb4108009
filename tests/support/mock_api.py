"""A model API on loopback, for the real CLIs: Anthropic's Messages and OpenAI's Responses, both streamed."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    """A text, perhaps with a file to write or another tool to call; or an HTTP error; or a stream that is cut."""

    text: str = ""
    write: tuple[str, str] | None = None
    status: int = 200
    kind: str = "api_error"
    cut: bool = False
    tool: tuple[str, dict] | None = None


class MockApi(ThreadingHTTPServer):
    def __init__(self, answer):
        """`answer` is given the request's body as text."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.requests = 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        reply = self.server.answer(self.rfile.read(int(self.headers["content-length"])).decode())
        self.server.requests += 1
        if reply.status != 200:
            error = {"type": reply.kind, "code": reply.kind, "message": reply.text}
            self._send(reply.status, "application/json", json.dumps({"type": "error", "error": error}))
            return
        events = list((_messages if "/messages" in self.path else _responses)(reply, self.server.requests))
        body = "".join(
            f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events[: 3 if reply.cut else None]
        )
        self._send(200, "text/event-stream", body, missing=1000 * reply.cut)

    def _send(self, status, content_type, body, missing=0):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body.encode()) + missing))
        if status == 429:
            self.send_header("retry-after", "1")  # Codex retries a 429 only when it is told when.
        self.end_headers()
        self.wfile.write(body.encode())


def _messages(reply, number):
    usage = {"input_tokens": 100, "output_tokens": 1}
    message = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": "mock",
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": usage,
    }
    yield {"type": "message_start", "message": message}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text})]
    tool = ("Write", {"file_path": reply.write[0], "content": reply.write[1]}) if reply.write else reply.tool
    if tool:
        use = {"type": "tool_use", "id": f"toolu_{number}", "name": tool[0], "input": {}}
        blocks.append((use, {"type": "input_json_delta", "partial_json": json.dumps(tool[1])}))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop_reason = "tool_use" if tool else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


def _responses(reply, number):
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    message = {"type": "message", "role": "assistant", "id": f"msg_{number}", "content": []}
    yield {"type": "response.output_item.added", "item": message}
    yield {"type": "response.output_text.delta", "delta": reply.text}
    yield {
        "type": "response.output_item.done",
        "item": {**message, "content": [{"type": "output_text", "text": reply.text}]},
    }
    tool = reply.tool
    if reply.write:
        patch = f"*** Begin Patch\n*** Add File: {reply.write[0]}\n+{reply.write[1].rstrip()}\n*** End Patch\n"
        tool = "apply_patch", patch
    if tool:
        call = {"type": "custom_tool_call", "namespace": "functions", "name": "exec", "call_id": f"call_{number}"}
        yield {
            "type": "response.output_item.done",
            "item": {**call, "input": f"text(await tools.{tool[0]}({json.dumps(tool[1])}))"},
        }
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}
