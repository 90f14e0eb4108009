"""One call of an agent: starts it, keeps its transcript, watches the clock, and leaves nothing of it running.

It does not know the harness that makes it.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from pocket.guard import guarded
from pocket.options import Options
from pocket.pipes import Pipes
from pocket.reply import Reply

StopReason = Literal["interrupt", "time limit", "lingering"]

POLL_S = 0.02
LINGER_S = 5.0  # An agent that is silent for so long after its result is not going to exit.
TIDY_UP_S = 0.5  # Between SIGTERM and SIGKILL.
DRAIN_S = 2.0  # A child that left the agent's group could hold the pipes open for ever.


class Callbacks(NamedTuple):
    """What a call needs from whoever makes it."""

    mask: Callable[[str], str]
    tell_idle: Callable[[str], None]  # It is given the call's name.
    is_interrupted: Callable[[], bool]


class Call:
    def __init__(self, name: str, log: Path, reply: Reply, options: Options, callbacks: Callbacks) -> None:
        self.name = name
        self.log = log
        self.reply = reply
        self.options = options
        self.callbacks = callbacks
        self.lines: list[str] = []  # Those of the transcript.
        self.stopped_for: StopReason | None = None
        self.is_idle = False
        self.began_at = self.heard_at = time.monotonic()

    def run(self, command: list[str], prompt: str) -> None:
        self.transcript = self.log.open("w", encoding="utf-8", errors="replace")
        self.process = self.start(command)
        self.pipes = self.open_pipes(prompt)
        with guarded(self.process.pid):
            try:
                self.watch()
            finally:
                self.end_processes()
        self.read_the_rest()
        self.transcript.close()

    def open_pipes(self, prompt: str) -> Pipes:
        return Pipes(self.process, prompt.encode(errors="replace"))

    def watch(self) -> None:
        while self.process.poll() is None and not self.stopped_for:
            self.listen()
            self.notice_silence()
            self.stopped_for = self.reason_to_stop()

    def start(self, command: list[str]) -> subprocess.Popen[bytes]:
        """In a session of its own, the agent has no terminal to touch, and is one group with its children."""
        env = {name: value for name, value in os.environ.items() if name != "CLAUDECODE"}
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True)

    def listen(self) -> None:
        before = self.pipes.bytes_read
        for stream, line in self.pipes.exchange(POLL_S):
            self.hear(stream, line)
        if self.pipes.bytes_read > before:
            self.heard_at, self.is_idle = time.monotonic(), False

    def hear(self, stream: str, line: bytes) -> None:
        """Keys are masked in whole lines, so it does not matter how a line was split on its way."""
        text = self.callbacks.mask(line.decode(errors="replace")).removesuffix("\r")
        parts = self.reply.read_line(text) if stream == "stdout" else [text]
        for part in parts:
            self.add_to_transcript(part)

    def add_to_transcript(self, text: str) -> None:
        if text.strip():
            self.lines += [line for line in text.split("\n") if line.strip()]
            self.keep(text)

    def keep(self, text: str) -> None:
        self.transcript.write(text + "\n")
        self.transcript.flush()

    @property
    def silent_s(self) -> float:
        return time.monotonic() - self.heard_at

    def notice_silence(self) -> None:
        if self.is_idle:
            return  # It has been said.
        if self.is_silent_past_idle_limit() and not self.reply.open_work:
            self.is_idle = True
            self.callbacks.tell_idle(self.name)

    def is_silent_past_idle_limit(self) -> bool:
        if not self.options.idle_s:
            return False
        return self.silent_s > self.options.idle_s

    def reason_to_stop(self) -> StopReason | None:
        if self.callbacks.is_interrupted():
            return "interrupt"
        if self.is_lingering():
            return "lingering"
        if self.is_out_of_time():
            return "time limit"
        return None

    def is_lingering(self) -> bool:
        return self.reply.ended and not self.reply.open_work and self.silent_s > LINGER_S

    def is_out_of_time(self) -> bool:
        return time.monotonic() - self.began_at > self.options.limit_s

    def end_processes(self) -> None:
        self.send(signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(TIDY_UP_S)
        self.send(signal.SIGKILL)
        self.process.wait()

    def send(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    def read_the_rest(self) -> None:
        deadline = time.monotonic() + DRAIN_S
        while self.pipes.open and time.monotonic() < deadline:
            for stream, line in self.pipes.exchange(POLL_S):
                self.hear(stream, line)
        for stream, line in self.pipes.unfinished.items():
            self.hear(stream, line)
