"""Faults in how a run ends, and in its exit code."""

import os
import signal

from pocket.call import Call
from pocket.failure import Failure
from pocket.harness import Harness
from pocket.loop import Loop
from pocket.plan import Task
from pocket.tasks import TaskRunner

_PIPE_BYTES = 1 << 16


class AlwaysZero(Harness):
    """Exits 0 whatever happened."""

    def exit_code(self, is_finished: bool) -> int:
        return 0


class ExitsWithCount(Harness):
    """Exits with the number of its calls."""

    def exit_code(self, is_finished: bool) -> int:
        return len(self.calls)


class SlipsAway(Harness):
    """After an interrupt, says nothing more and exits 0."""

    def after_call(self, call: Call) -> None:
        if self.interrupted_by:
            raise SystemExit(0)


class IgnoresStderr(Call):
    """Never reads an agent's stderr, so the agent blocks once that pipe is full."""

    def listen(self) -> None:
        self.pipes.open = {pipe: stream for pipe, stream in self.pipes.open.items() if stream == "stdout"}
        super().listen()


class NoRoundLimit(Loop):
    """Has no limit on rounds."""

    def work(self) -> bool:
        number = 1
        while not self.play_round(f"round {number}"):
            number += 1
        return True


class RetriesForEver(TaskRunner):
    """Tries a task again until it succeeds."""

    def should_retry(self, failure: Failure, attempts: int) -> bool:
        return True


class StrictDecoding(Call):
    """Takes it that agents write only UTF-8."""

    def hear(self, stream: str, line: bytes) -> None:
        super().hear(stream, line.decode().encode())


class TakesUsageForGranted(Harness):
    """Makes a mistake where a result has no usage, catches it, and goes on."""

    def after_call(self, call: Call) -> None:
        try:
            self.tell("usage", f"Tokens so far: {self.spent('input_tokens') + 0}")  # type: ignore[operator]
        except TypeError as error:
            self.tell("usage", f"Note: {error}")


class OneRoundShort(Loop):
    """Leaves the loop after its first round."""

    def play_round(self, name: str) -> bool:
        self.gave_up_because = "one round is enough"
        return super().play_round(name)


class DropsLastTask(TaskRunner):
    """Does not see the plan's last task."""

    def read_plan(self) -> list[Task]:
        return super().read_plan()[:-1]


class CutsPrompt(TaskRunner):
    """Sends only as much of a prompt as a pipe holds."""

    def prompt_for(self, task: Task) -> str:
        return super().prompt_for(task)[:_PIPE_BYTES]


class GracefulZero(Harness):
    """Says that it was interrupted, and exits 0."""

    def exit_code(self, is_finished: bool) -> int:
        return 0 if self.interrupted_by else super().exit_code(is_finished)


class InterruptEndsOneCall(Harness):
    """An interrupt ends the running call, and the run goes on."""

    def ask(self, name: str, prompt: str) -> Failure | None:
        failure = super().ask(name, prompt)
        if not self.interrupted_by:
            return failure
        self.interrupted_by = None
        return super().ask(name, prompt)

    def exit_code(self, is_finished: bool) -> int:
        return 1 if any(call.stopped_for for call in self.calls) else super().exit_code(is_finished)


class WaitsForStuckTask(TaskRunner):
    """Waits for a task that it has given up, as if that could still finish."""

    def work(self) -> bool:
        while not super().work() and not self.must_stop:
            signal.pause()
        return not self.must_stop


class ForgetsToWait(Harness):
    """Does its work in a child, and exits 0 without waiting for that."""

    def main(self) -> int:
        return 0 if os.fork() else super().main()
