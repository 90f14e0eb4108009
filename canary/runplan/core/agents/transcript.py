"""Turns the bytes of a process, however they are cut into reads, into the text of its log. Memory is bounded."""

import codecs
import json
from typing import Any

import msgspec

from canary.runplan.core.agents.replies import Reader
from canary.runplan.core.messages import Stream
from canary.runplan.core.records.masking import Secrets
from canary.runplan.core.text import Tail, encodable

FRAME_CHARS_MAX = 8 << 20  # A longer line is logged as it is, and not read as a frame.
_PLAIN_CHARS_MAX = 64 << 10


class _Channel:
    """One stream: its decoder, and the line that has not ended yet."""

    def __init__(self) -> None:
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.maybe_secret = ""
        self.pieces: list[str] = []
        self.chars = 0
        self.mid_line = False  # The start of this line is in the log already.
        self.plain = Tail()

    def take(self) -> str:
        text, self.pieces, self.chars = "".join(self.pieces), [], 0
        return text


class Transcript:
    """With a `reader`, stdout is read as that agent's frames. Without one, all output is plain text."""

    def __init__(self, secrets: Secrets, reader: Reader | None = None) -> None:
        self.tail = Tail()
        self.frames = 0
        self._secrets = secrets
        self._reader = reader
        self._channels: dict[Stream, _Channel] = {"stdout": _Channel(), "stderr": _Channel()}
        self._open_line: Stream | None = None

    def plain(self, stream: Stream) -> Tail:
        """What the stream carried outside any frame."""
        return self._channels[stream].plain

    def feed(self, stream: Stream, data: bytes, final: bool = False) -> tuple[str, str]:
        """The masked text that arrived, and the text to add to the log."""
        channel = self._channels[stream]
        text, channel.maybe_secret = self._secrets.split_safe(
            channel.maybe_secret + channel.decoder.decode(data, final)
        )
        if final:
            text += self._secrets.mask(channel.maybe_secret)
        whole, newline, rest = text.rpartition("\n")
        log = self._lines(stream, channel.take() + whole + newline) if newline else ""
        if rest:
            channel.pieces.append(rest)
            channel.chars += len(rest)
        if final and channel.chars:
            log += self._lines(stream, channel.take())
        elif channel.chars > (FRAME_CHARS_MAX if self._may_be_frame(stream) else _PLAIN_CHARS_MAX):
            log += self._log_plain(stream, channel.take())
        return text, log

    def unfinished(self) -> list[Stream]:
        """The streams that hold something back."""
        return [name for name, c in self._channels.items() if c.chars or c.maybe_secret or c.decoder.getstate()[0]]

    def flush(self) -> str:
        """Log unfinished plain lines, so that a question with no newline can be read while it waits."""
        return "".join(
            self._log_plain(stream, channel.take())
            for stream, channel in self._channels.items()
            if channel.chars and not self._may_be_frame(stream)
        )

    def remark(self, text: str) -> str:
        """A line of runplan's own for the log. It stays out of the tail, which is the agent's output verbatim."""
        line_end = "" if self._open_line is None else "\n"
        self._open_line = None
        return f"{line_end}[runplan] {self._secrets.mask(text)}\n"

    def _may_be_frame(self, stream: Stream) -> bool:
        channel = self._channels[stream]
        framed = self._reader is not None and stream == "stdout" and not channel.mid_line
        return framed and bool(channel.pieces) and channel.pieces[0].startswith("{")

    def _lines(self, stream: Stream, text: str) -> str:
        if self._reader is None or stream == "stderr" or "{" not in text:
            return self._log_plain(stream, text)
        *lines, last = text.split("\n")
        return "".join(self._line(self._reader, line) for line in [*(line + "\n" for line in lines), last] if line)

    def _line(self, reader: Reader, line: str) -> str:
        if line.startswith("{") and not self._channels["stdout"].mid_line:
            try:
                lines = reader.read(_parse(line))
            except (ValueError, RecursionError):
                return self._log_plain("stdout", line)
            if lines is None:
                return self._log(None, line.rstrip() + "\n")
            self.frames += 1
            text = "".join(entry.rstrip("\n") + "\n" for entry in lines)
            return self._log(None, encodable(self._secrets.mask(text)))
        return self._log_plain("stdout", line)

    def _log_plain(self, stream: Stream, text: str) -> str:
        channel = self._channels[stream]
        channel.plain.add(text)
        channel.mid_line = not text.endswith("\n")
        return self._log(stream, text)

    def _log(self, stream: Stream | None, text: str) -> str:
        if not text:
            return ""
        if self._open_line not in (None, stream):
            text = "\n" + text
        self._open_line = None if text.endswith("\n") else stream
        self.tail.add(text)
        return text


def _parse(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except ValueError:  # The slower reader takes more: NaN, and half a surrogate pair.
        return json.loads(line)
