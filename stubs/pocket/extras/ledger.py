"""The journal as JSON lines: numbered records, with each call's usage. A restart goes on in the same file."""

import json
import os
from typing import Any

from pocket.call import Call
from pocket.harness import JOURNAL, Event, Harness

Record = dict[str, Any]


def whole_lines() -> bytes:
    """The journal, without a last line that a crash cut short."""
    data = JOURNAL.read_bytes() if JOURNAL.exists() else b""
    return data[: data.rfind(b"\n") + 1]


def read_records() -> list[Record]:
    return [json.loads(line) for line in whole_lines().splitlines()]


class Ledger(Harness):
    def prepare(self) -> None:
        super().prepare()
        records = read_records()
        self.count = len(records)
        self.run_id = records[0]["run"] if records else os.urandom(4).hex()
        self.drop_torn_line()

    def drop_torn_line(self) -> None:
        if JOURNAL.exists():
            os.truncate(JOURNAL, len(whole_lines()))

    def record(self, event: Event) -> None:
        self.count += 1
        self.latest_line = json.dumps(self.record_of(event), ensure_ascii=False) + "\n"
        self.append_to_journal(self.latest_line)

    def record_of(self, event: Event) -> Record:
        return {"n": self.count, "run": self.run_id, "event": event.kind, "text": event.text, **event.facts}

    def note(self, kind: str, call: Call, **facts: object) -> None:
        """A record about a call that is not shown."""
        with self.lock:
            self.record(Event(kind, "", {"task": call.name, "attempt": call.log.stem, **facts}))

    def after_call(self, call: Call) -> None:
        super().after_call(call)
        self.note("spent", call, usage=self.usage_of(call))

    def usage_of(self, call: Call) -> dict[str, float] | None:
        return call.reply.usage or None
