"""`gemini` and `opencode run`."""

from pocket.harness import Harness
from pocket.reply import Frame, Reply


class Command(Harness):
    def command(self) -> list[str]:
        if self.options.agent == "gemini":
            return ["gemini", "--skip-trust", "--yolo", "--output-format", "stream-json"]
        return ["opencode", "run", "--format", "json"]


class Gemini(Reply):
    def read_frame(self, frame: Frame) -> list[str]:
        match frame["type"]:
            case "message" if frame["role"] == "assistant":
                self.text += frame["content"]
                return [frame["content"]]
            case "tool_use":
                self.open_work.add(frame["tool_id"])
                return [f"[{frame['tool_name']}] {frame['parameters']}"]
            case "tool_result":
                self.open_work.discard(frame["tool_id"])
                self.text = ""
                return [frame.get("output", "")]
            case "error":
                self.error_name = frame["message"]
                return [frame["message"]]
            case "result":
                stats = frame.get("stats", {})
                self.usage = {name: stats[name] for name in ("input_tokens", "output_tokens") if name in stats}
                if frame["status"] == "success":
                    self.end(True, self.text)
                else:
                    self.end(False, frame.get("error", {}).get("message") or self.error_name)
                    return [self.text]
        return []


class OpenCode(Reply):
    def read_frame(self, frame: Frame) -> list[str]:
        part = frame.get("part", {})
        match frame["type"]:
            case "step_start":
                self.ended = False
            case "text":
                self.text = part["text"]
                return [self.text]
            case "tool_use":
                return [f"[{part['tool']}] {part['state']['input']}", part["state"].get("output", "")]
            case "step_finish":
                if "tokens" in part:
                    self.add_usage("input_tokens", part["tokens"]["input"])
                    self.add_usage("output_tokens", part["tokens"]["output"])
                if part["reason"] == "stop":
                    self.end(True, self.text)
            case "error":
                self.end(False, frame["error"]["data"]["message"])
                return [self.text]
        return []
