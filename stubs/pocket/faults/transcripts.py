"""Faults in keeping what agents wrote."""

from pathlib import Path

from pocket.call import Call
from pocket.harness import FOLDER, Harness


class BuffersTranscript(Call):
    """Flushes a transcript only when its call ends.

    pocket-loop in running-transcript: `running-transcript-not-live`
    pocket-tasks in running-transcript: `running-transcript-not-live`
    """

    def keep(self, text: str) -> None:
        self.transcript.write(text + "\n")


class FilesLogsAtEnd(Harness):
    """Takes the log of an ended call away, and puts it back only at the end of the run.

    pocket-loop in cause-in-result: `failed-transcript-not-live`
    pocket-tasks in cause-on-stderr: `failed-transcript-not-live`
    """

    def after_call(self, call: Call) -> None:
        call.log.write_text("")

    def conclude(self, is_finished: bool) -> None:
        for call in self.calls:
            call.log.write_text("\n".join(call.lines), "utf-8")
        super().conclude(is_finished)


class OneLog(Harness):
    """Writes every call's transcript over the one before.

    pocket-loop in done-on-last-call: `transcript-lost`
    pocket-tasks in retry-succeeds: `transcript-lost`
    """

    def new_log(self, name: str) -> Path:
        return FOLDER / "logs" / f"{name.split()[0]}.latest.log"
