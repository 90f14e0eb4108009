"""Faults in the journal, and in what is left of it after a crash."""

from pocket.call import Call
from pocket.extras.ledger import Ledger, Record, read_records
from pocket.extras.status import Status
from pocket.harness import Event, Harness


class FailuresUnrecorded(Harness):
    """Prints failures, and leaves them out of the journal.

    pocket-loop in cause-in-result: `line-not-in-journal`
    pocket-tasks in tokens-on-both-streams: `line-not-in-journal`
    """

    def record(self, event: Event) -> None:
        if event.kind != "failure":
            super().record(event)


class RecordsOneBehind(Harness):
    """Writes each record only when the next one comes.

    pocket-loop in engine-killed: `lines-lost-in-crash`
    pocket-tasks in engine-killed: `lines-lost-in-crash`
    """

    held_back = ""

    def append_to_journal(self, text: str) -> None:
        super().append_to_journal(self.held_back)
        self.held_back = text


class ProseInJournal(Ledger):
    """Puts a line of plain text among the JSON records.

    pocket-loop-json in all-succeed: `journal-unreadable`
    pocket-tasks-full in all-succeed: `journal-unreadable`
    """

    def conclude(self, is_finished: bool) -> None:
        super().conclude(is_finished)
        self.append_to_journal("end of the run\n")


class SkipsNumbers(Ledger):
    """Uses up a record's number after each call.

    pocket-loop-json in all-succeed: `journal-gap`
    pocket-tasks-full in all-succeed: `journal-gap`
    """

    def after_call(self, call: Call) -> None:
        super().after_call(call)
        self.count += 1


class SameAttemptId(Ledger):
    """Gives every attempt the same id.

    pocket-loop-json in all-succeed: `journal-wrong-ids`
    pocket-tasks-full in all-succeed: `journal-wrong-ids`
    """

    def record_of(self, event: Event) -> Record:
        record = super().record_of(event)
        return {**record, "attempt": "first"} if "attempt" in record else record


class RetryUncounted(Ledger):
    """Records a second attempt as more of the first.

    pocket-tasks-full in retry-succeeds: `journal-untrue`
    """

    def record_of(self, event: Event) -> Record:
        record = super().record_of(event)
        if record.get("attempt", "").endswith(".2"):
            record.update(event="more", attempt=f"{record['task']}.1")
        return record


class AlwaysAlive(Status):
    """Takes a run whose journal has no end for one that is going on.

    pocket-loop-json in engine-killed: `dead-run-not-failed`
    pocket-tasks-full in engine-killed: `dead-run-not-failed`
    """

    def is_alive(self) -> bool:
        return not any(record["event"] == "end" for record in read_records())


class KeepsTornLine(Ledger):
    """Appends to a line that a crash cut short.

    pocket-loop-json in torn-journal: `restart-damages-journal`
    pocket-tasks-full in torn-journal: `restart-damages-journal`
    """

    def drop_torn_line(self) -> None:
        pass
