"""What has come on the stdin of a stub that passes all of it on."""

from collections import deque


class InputLines:
    def __init__(self) -> None:
        self.lines: deque[str] = deque()  # Each with its line end.
        self.has_ended = False
        self._unfinished = bytearray()

    def add(self, chunk: bytes) -> None:
        """An empty chunk is the end of stdin."""
        self._unfinished += chunk
        self.has_ended = not chunk
        if b"\n" in chunk:
            *whole, self._unfinished = self._unfinished.split(b"\n")
            self.lines += (line.decode(errors="replace") + "\n" for line in whole)
        elif self.has_ended and self._unfinished:
            self.lines.append(self._unfinished.decode(errors="replace"))
