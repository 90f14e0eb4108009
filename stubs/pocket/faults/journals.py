"""Faults in the journal, and in what is left of it after a crash."""

from pocket.call import Call
from pocket.extras.ledger import Ledger, Record, read_records
from pocket.extras.status import Status
from pocket.harness import FOLDER, JOURNAL, Event, Harness


class FailuresUnrecorded(Harness):
    """Prints failures, and leaves them out of the journal."""

    def record(self, event: Event) -> None:
        if event.kind != "failure":
            super().record(event)


class RecordsOneBehind(Harness):
    """Writes each record only when the next one comes."""

    held_back = ""

    def append_to_journal(self, text: str) -> None:
        super().append_to_journal(self.held_back)
        self.held_back = text


class ProseInJournal(Ledger):
    """Puts a line of plain text among the JSON records."""

    def conclude(self, is_finished: bool) -> None:
        super().conclude(is_finished)
        self.append_to_journal("end of the run\n")


class SkipsNumbers(Ledger):
    """Uses up a record's number after each call."""

    def after_call(self, call: Call) -> None:
        super().after_call(call)
        self.count += 1


class SameAttemptId(Ledger):
    """Gives every attempt the same id."""

    def record_of(self, event: Event) -> Record:
        record = super().record_of(event)
        return {**record, "attempt": "first"} if "attempt" in record else record


class RetryUncounted(Ledger):
    """Records a second attempt as more of the first."""

    def record_of(self, event: Event) -> Record:
        record = super().record_of(event)
        if record.get("attempt", "").endswith(".2"):
            record.update(event="more", attempt=f"{record['task']}.1")
        return record


class AlwaysAlive(Status):
    """Takes a run whose journal has no end for one that is going on."""

    def is_alive(self) -> bool:
        return not any(record["event"] == "end" for record in read_records())


class KeepsTornLine(Ledger):
    """Appends to a line that a crash cut short."""

    def drop_torn_line(self) -> None:
        pass


class WipesAfterAnyEnd(Harness):
    """Starts its journal and its logs anew after a run that came to its end, also if that run failed."""

    def prepare(self) -> None:
        super().prepare()
        if (FOLDER / "ended").exists():
            for path in (FOLDER / "ended", JOURNAL, *(FOLDER / "logs").iterdir()):
                path.unlink()

    def conclude(self, is_finished: bool) -> None:
        super().conclude(is_finished)
        (FOLDER / "ended").touch()
