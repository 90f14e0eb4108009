"""Feeds a process's stdin and reads both its outputs, by lines, without ever blocking on one of them."""

import os
import select
import subprocess

_CHUNK_BYTES = 1 << 16


class Pipes:
    def __init__(self, process: subprocess.Popen[bytes], to_send: bytes) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._stdin = process.stdin
        self._unsent = memoryview(to_send)
        self.open = {process.stdout: "stdout", process.stderr: "stderr"}
        self.unfinished = {"stdout": b"", "stderr": b""}  # What has come of each stream's current line.
        self.bytes_read = 0
        self.has_more_to_send = False  # Then stdin stays open.
        os.set_blocking(self._stdin.fileno(), False)

    def send(self, data: bytes) -> None:
        self._unsent = memoryview(bytes(self._unsent) + data)

    def exchange(self, wait_s: float) -> list[tuple[str, bytes]]:
        """The lines that have been finished, each after the name of its stream."""
        has_nothing_yet = self.has_more_to_send and not self._unsent
        wants_to_write = not self._stdin.closed and not has_nothing_yet
        writers = [self._stdin] if wants_to_write else []
        readable, writable, _ = select.select(list(self.open), writers, [], wait_s)
        if writable:
            self._send()
        lines = []
        for pipe in readable:
            stream, chunk = self.open[pipe], os.read(pipe.fileno(), _CHUNK_BYTES)
            if not chunk:
                del self.open[pipe]
                pipe.close()
            self.bytes_read += len(chunk)
            *finished, self.unfinished[stream] = (self.unfinished[stream] + chunk).split(b"\n")
            lines += [(stream, line) for line in finished]
        return lines

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent[:_CHUNK_BYTES]) :]
        except BrokenPipeError:  # The agent has gone without its prompt. Its output will say why.
            self._unsent = memoryview(b"")
        if not self._unsent and not self.has_more_to_send:
            self._stdin.close()
