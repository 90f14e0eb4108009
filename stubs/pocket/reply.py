"""Reads what claude or codex prints as JSON, and keeps what it amounts to."""

import json
from typing import Any

Frame = dict[str, Any]


class Reply:
    def __init__(self) -> None:
        self.began = False  # The agent has sent a frame, so it did start.
        self.ended = False  # The latest thing that it sent was a result.
        self.succeeded: bool | None = None  # By its last result, if it sent one.
        self.text = ""  # Its last words, or its error.
        self.error_name = ""  # What claude calls that error.
        self.open_work: set[str] = set()  # Tool calls and background tasks, during which silence is normal.
        self.usage: dict[str, float] = {}

    def read_line(self, line: str) -> list[str]:
        """Take in one line of stdout, and return what a person would want to read of it."""
        try:
            parsed = json.loads(line)
        except (ValueError, RecursionError):
            return [line]
        frames = parsed if isinstance(parsed, list) else [parsed]
        if not all(isinstance(frame, dict) and "type" in frame for frame in frames):
            return [line]
        self.began = True
        try:
            return [text for frame in frames for text in self.read_frame(frame)]
        except (LookupError, TypeError, AttributeError):
            return [line]  # A frame of a shape that we do not know is kept as it came.

    def read_frame(self, frame: Frame) -> list[str]:
        match frame["type"]:
            case "assistant" | "user":
                self.ended = False
                self.error_name = frame.get("error", "")
                return [self._read_block(block) for block in frame["message"]["content"]]
            case "item.started" | "item.completed":
                self.ended = False
                return self._read_item(frame["item"], frame["type"] == "item.started")
            case "result":
                self.count_claude_usage(frame)
                self.end(not frame.get("is_error"), frame.get("result") or "; ".join(frame.get("errors", [])))
                return [self.text]
            case "turn.completed":
                # Codex gives running totals.
                usage = frame.get("usage") or {}
                self.usage.update({name: usage[name] for name in ("input_tokens", "output_tokens") if name in usage})
                self.end(True, self.text)
            case "turn.failed":
                self.end(False, frame["error"]["message"])
                return [self.text]
            case "system":
                self._follow_background_work(frame)
        return []

    def end(self, succeeded: bool, text: str) -> None:
        """An agent may go on after a result, so the last one counts."""
        self.ended, self.succeeded, self.text = True, succeeded, text

    def add_usage(self, name: str, count: float) -> None:
        self.usage[name] = self.usage.get(name, 0) + count

    def count_claude_usage(self, result: Frame) -> None:
        """A result's tokens are new since the last one. Its cost is a running total."""
        for name, count in (result.get("usage") or {}).items():
            if name in ("input_tokens", "output_tokens"):
                self.add_usage(name, count)
        if "total_cost_usd" in result:
            self.usage["cost_usd"] = result["total_cost_usd"]

    def ends_with(self, marker: str) -> bool:
        """A marker that is only quoted, or that more text follows, does not count."""
        return self.text.rstrip().rpartition("\n")[2].strip() == marker

    def _read_block(self, block: Frame) -> str:
        if block["type"] == "tool_use":
            self.open_work.add(block["id"])
            return f"[{block['name']}] {json.dumps(block['input'], ensure_ascii=False)}"
        if block["type"] == "tool_result":
            self.open_work.discard(block["tool_use_id"])
            return str(block.get("content", ""))
        return str(block.get("text", ""))

    def _read_item(self, item: Frame, is_start: bool) -> list[str]:
        if is_start:
            self.open_work.add(item["id"])
            return [f"[{item['type']}] {item.get('command', '')}"]
        self.open_work.discard(item["id"])
        if item["type"] == "agent_message":
            self.text = item["text"]
        return [str(item[key]) for key in ("text", "message", "aggregated_output") if item.get(key)]

    def _follow_background_work(self, frame: Frame) -> None:
        if frame.get("subtype") == "task_started":
            self.open_work.add(frame["task_id"])
        elif frame.get("subtype") == "task_notification":
            self.open_work.discard(frame["task_id"])
