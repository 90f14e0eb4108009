"""The screen has the time of day and colours. The journal has the whole date, and is wrapped."""

import textwrap
import time

from pocket.harness import Event, Harness

_JOURNAL_COLUMNS = 60
_COLOURS = {"ok": 32, "failure": 31, "stuck": 31, "idle": 33}


class Stamped(Harness):
    def show(self, event: Event) -> None:
        self.write(f"\x1b[2m[{time.strftime('%H:%M:%S')}]\x1b[{_COLOURS.get(event.kind, 0)}m {event.text}\x1b[0m\n")

    def record(self, event: Event) -> None:
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        lines = textwrap.wrap(f"{stamp} {event.text}", _JOURNAL_COLUMNS, subsequent_indent="    ")
        self.append_to_journal("\n".join(lines) + "\n")
