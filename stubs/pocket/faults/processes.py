"""Faults in timing agents and in ending them."""

import signal
from typing import ClassVar

from pocket.call import Call
from pocket.harness import Harness


class KillsQuietTool(Call):
    """Stops an agent that is silent past the idle limit, even inside a tool call."""

    def is_out_of_time(self) -> bool:
        return self.reply.began and self.is_silent_past_idle_limit()


class NoTimer(Call):
    """Accepts a time limit, and never looks at it."""

    def is_out_of_time(self) -> bool:
        return False


class NoIdleNotice(Call):
    """Never says that an agent is silent."""

    def notice_silence(self) -> None:
        pass


class OnlyAsksToStop(Call):
    """Sends SIGTERM, and does not see whether the agent goes."""

    def end_processes(self) -> None:
        self.send(signal.SIGTERM)

    def read_the_rest(self) -> None:
        pass


class AbandonsAgent(Call):
    """At the time limit it leaves its first agent running, and ends it only with the second."""

    calls_so_far: ClassVar[list[Call]] = []

    def end_processes(self) -> None:
        self.calls_so_far.append(self)
        if len(self.calls_so_far) > 1:
            for call in self.calls_so_far:
                Call.end_processes(call)

    def read_the_rest(self) -> None:
        pass


class WaitsForExit(Call):
    """Waits for an agent to exit, however long ago it sent its result."""

    def is_lingering(self) -> bool:
        return False


class LeavesChildren(Call):
    """Ends an agent, and not its process group."""

    def send(self, number: signal.Signals) -> None:
        self.process.send_signal(number)


class RepeatsIdleNotice(Call):
    """Says that an agent is silent each time that it looks."""

    def notice_silence(self) -> None:
        self.is_idle = False
        super().notice_silence()


class WaitsForPipes(Call):
    """Reads until an agent's pipes close, which a child of the agent keeps them from doing."""

    def watch(self) -> None:
        super().watch()
        while self.pipes.open and not self.stopped_for:
            self.listen()
            self.stopped_for = "interrupt" if self.callbacks.is_interrupted() else None


class NeverVerbose(Harness):
    """Asks claude for a stream of JSON without `--verbose`, which it refuses."""

    def command(self) -> list[str]:
        return [word for word in super().command() if word != "--verbose"]
