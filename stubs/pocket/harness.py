"""What the loop and the task runner have in common: calling an agent, telling the user, and ending."""

import itertools
import signal
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from pocket.call import Call, Callbacks
from pocket.failure import Failure, failure_of
from pocket.options import Options
from pocket.reply import Reply
from pocket.text import api_keys, both_ends, one_plain_line

FOLDER = Path(".pocket")
JOURNAL = FOLDER / "journal"


class Event(NamedTuple):
    kind: str
    text: str
    facts: dict[str, object]


class Harness:
    def __init__(self, options: Options, call_type: type[Call], reply_type: type[Reply]) -> None:
        self.options = options
        self.call_type = call_type
        self.reply_type = reply_type
        self.keys = api_keys()
        self.calls: list[Call] = []
        self.interrupted_by: signal.Signals | None = None
        self.gave_up_because: str | None = None
        self.lock = threading.RLock()

    def main(self) -> int:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self.on_signal)
        self.prepare()
        self.tell("begin", f"pocket is working on {self.options.file} with {self.options.agent}")
        is_finished = self.work()
        self.tell_usage()
        self.conclude(is_finished)
        return self.exit_code(is_finished)

    def prepare(self) -> None:
        (FOLDER / "logs").mkdir(parents=True, exist_ok=True)
        (FOLDER / ".gitignore").write_text("*\n")

    def work(self) -> bool:
        """Do the work, and return whether all of it is finished."""
        raise NotImplementedError

    def on_signal(self, number: int, _frame: object) -> None:
        self.interrupted_by = signal.Signals(number)

    def is_interrupted(self) -> bool:
        return self.interrupted_by is not None

    @property
    def must_stop(self) -> bool:
        return bool(self.interrupted_by or self.gave_up_because)

    # Calling an agent.

    def ask(self, name: str, prompt: str) -> Failure | None:
        call = self.new_call(name)
        self.tell("start", f"{name} started", task=name, attempt=call.log.stem)
        try:
            call.run(self.command(), prompt)
        except OSError as error:
            return Failure("launch-failed", f"{self.options.agent} could not be run: {error}")
        self.after_call(call)
        return self.judge(call)

    def new_call(self, name: str) -> Call:
        callbacks = Callbacks(self.mask, self.tell_idle, self.is_interrupted)
        call = self.call_type(name, self.new_log(name), self.reply_type(), self.options, callbacks)
        self.calls.append(call)
        return call

    def new_log(self, name: str) -> Path:
        paths = (FOLDER / "logs" / f"{name.replace(' ', '-')}.{number}.log" for number in itertools.count(1))
        return next(path for path in paths if not path.exists())

    def command(self) -> list[str]:
        if self.options.agent == "codex":
            return ["codex", "exec", "--json", *self.more_arguments(), "-"]
        return ["claude", "-p", "--output-format", self.options.format, "--verbose", *self.more_arguments()]

    def more_arguments(self) -> list[str]:
        return []

    def after_call(self, call: Call) -> None:
        """For a part that keeps more about each call."""

    def judge(self, call: Call) -> Failure | None:
        return failure_of(call)

    def last_call_of(self, name: str) -> Call:
        return next(call for call in reversed(self.calls) if call.name == name)

    # Telling the user.

    def tell(self, kind: str, text: str, **facts: object) -> None:
        """The journal comes first, so that nothing on screen is missing from it, even after a crash."""
        event = Event(kind, self.printable(text), facts)
        with self.lock:
            self.record(event)
            self.show(event)

    def mask(self, text: str) -> str:
        for key in self.keys:
            text = text.replace(key, "[key]")
        return text

    def printable(self, text: str) -> str:
        return both_ends(one_plain_line(self.mask(text)))

    def record(self, event: Event) -> None:
        self.append_to_journal(event.text + "\n")

    def append_to_journal(self, text: str) -> None:
        with JOURNAL.open("a", encoding="utf-8", errors="replace") as journal:
            journal.write(text)

    def show(self, event: Event) -> None:
        self.write(event.text + "\n")

    def write(self, text: str) -> None:
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.stdout.buffer.flush()

    def tell_idle(self, name: str) -> None:
        self.tell("idle", f"{name} has been silent for {self.options.idle_s:g}s", task=name)

    def tell_success(self, name: str) -> None:
        self.tell("ok", f"{name} ok", task=name)

    def tell_failure(self, name: str, failure: Failure) -> None:
        self.tell("failure", f"{name} failed: {failure.why}", task=name)
        for line in failure.last_lines:
            self.tell("quote", f"    > {line}", task=name)

    # Ending.

    def spent(self, name: str) -> float | None:
        counts = [call.reply.usage[name] for call in self.calls if name in call.reply.usage]
        return sum(counts) if counts else None

    def tell_usage(self) -> None:
        if self.spent("input_tokens") is not None:
            self.tell("usage", f"Tokens: {self.spent('input_tokens')} in, {self.spent('output_tokens')} out")

    def conclude(self, is_finished: bool) -> None:
        if is_finished:
            self.tell("end", "All work is complete.", finished=True)
        elif self.interrupted_by:
            self.tell("end", f"Interrupted by {self.interrupted_by.name}, with work left.", finished=False)
        elif self.gave_up_because:
            self.tell("end", f"Stopping early, because {self.gave_up_because}.", finished=False)
        else:
            self.tell("end", f"Not finished: {self.what_is_left()}.", finished=False)

    def what_is_left(self) -> str:
        raise NotImplementedError

    def exit_code(self, is_finished: bool) -> int:
        if is_finished:
            return 0
        if self.interrupted_by:
            return 128 + self.interrupted_by
        return 1
