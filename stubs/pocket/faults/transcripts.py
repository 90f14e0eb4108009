"""Faults in keeping what agents wrote."""

from pathlib import Path

from pocket.call import Call
from pocket.harness import FOLDER, Harness


class BuffersTranscript(Call):
    """Flushes a transcript only when its call ends."""

    def keep(self, text: str) -> None:
        self.transcript.write(text + "\n")


class FilesLogsAtEnd(Harness):
    """Takes the log of an ended call away, and puts it back only at the end of the run."""

    def after_call(self, call: Call) -> None:
        call.log.write_text("")

    def conclude(self, is_finished: bool) -> None:
        for call in self.calls:
            call.log.write_text("\n".join(call.lines), "utf-8")
        super().conclude(is_finished)


class OneLog(Harness):
    """Writes every call's transcript over the one before."""

    def new_log(self, name: str) -> Path:
        return FOLDER / "logs" / f"{name.split()[0]}.latest.log"


class ShowsAgentOnlyAfterwards(Harness):
    """Prints all that an agent said, once its call has ended."""

    def after_call(self, call: Call) -> None:
        for line in call.lines:
            self.tell("quote", f"    > {line}", task=call.name)
