"""On a terminal, a full-screen view that is painted anew at each event, and then a summary on the normal screen."""

import shutil
import sys
import textwrap

from pocket.harness import Event, Harness

_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"
_CLEAR = "\x1b[H\x1b[2J"
_RECENT_EVENTS = 6
_PROBLEMS = ("failure", "stuck", "warning", "idle")


class Dashboard(Harness):
    def main(self) -> int:
        self.events: list[Event] = []
        if not sys.stdout.isatty():
            return super().main()
        self.write(_ENTER)
        try:
            return super().main()
        finally:
            self.write(_LEAVE + "── summary ──\n")
            self.write("".join(f"{event.text}\n" for event in self.events if event.kind != "start"))

    def show(self, event: Event) -> None:
        if not sys.stdout.isatty():
            super().show(event)
            return
        self.events.append(event)
        self.paint()

    def paint(self) -> None:
        columns, rows = shutil.get_terminal_size()
        problems = [event for event in self.events if event.kind in _PROBLEMS]
        others = [event for event in self.events if event.kind not in _PROBLEMS]
        top = ["── activity ──", *_wrapped(others[-_RECENT_EVENTS:], columns), "", "── attention ──"]
        room = max(1, rows - len(top) - 1)
        self.write(_CLEAR + "".join(f"{line}\n" for line in top + _wrapped(problems, columns)[-room:]))


def _wrapped(events: list[Event], columns: int) -> list[str]:
    return [line for event in events for line in textwrap.wrap(event.text, columns - 1)]
