"""The report on a terminal: above a progress bar, a line for each new finding or for each case as it ends."""

import threading
import time
from typing import Literal

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from canary.findings.result import Defect, Result, Unjudged, Verdict, Violation
from canary.report import short, text
from canary.report.summary import Summary
from canary.text.plain import count_of, inert

_STYLES = {Verdict.PASS: "green", Verdict.FAIL: "bold red", Verdict.UNKNOWN: "bold yellow", Verdict.SKIP: "yellow"}
_QUIET_S = 15.0
_QUIET_S_MAX = 300.0  # Some CI servers end a job that is silent for ten minutes.
_FOUND_LINES_MAX = 20  # More would leave the report at the end no room.
_REPORT_LINES_MIN = 50

Detail = Literal["quiet", "short", "red", "normal", "verbose"]


class Meter:
    """Progress: a bar on a terminal, and in a log a line when nothing else has been printed for a while."""

    def __init__(self, title: str, total: int) -> None:
        # Text from agents must not pass through markup, and a command must not be wrapped where it will be copied.
        self.console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.lines_printed = 0
        self._total = total
        self._quiet_s = _QUIET_S
        self.print(Text(inert(title)))
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
        self._progress = Progress(*columns, console=self.console, transient=True, refresh_per_second=4)
        self._bar = self._progress.add_task("", total=total)
        if self.console.is_interactive:
            self._progress.start()

    def print(self, text: Text) -> None:
        self.console.print(text)
        self.lines_printed += text.plain.count("\n") + 1
        self._printed = time.monotonic()

    def expect_more(self, count: int) -> None:
        self._total += count
        self._progress.update(self._bar, total=self._total)

    def show(self, done: int, remark: str = "") -> None:
        self._progress.update(self._bar, completed=done, description=remark)
        if not self.console.is_interactive and time.monotonic() - self._printed > self._quiet_s:
            self.print(Text(f"  {done} of {self._total}  {remark}".rstrip()))
            self._quiet_s = min(2 * self._quiet_s, _QUIET_S_MAX)

    def close(self) -> None:
        if self.console.is_interactive:
            self._progress.stop()


class ShortReport:
    """A line for each new finding, and at the end the short report."""

    def __init__(self, title: str, cases: int) -> None:
        self.meter = Meter(title, cases)
        self._lock = threading.Lock()
        self._found: set[Defect] = set()
        self._done = 0
        self._began = time.monotonic()

    def case(self, outcome: Result | Unjudged) -> None:
        if isinstance(outcome, Result):
            self.announce(outcome)
        self._done += 1
        self.meter.show(self._done, count_of(len(self._found), "finding") if self._found else "")

    def announce(self, result: Result) -> None:
        """From any thread."""
        with self._lock:
            for _, violation in result.to_tell:
                self._announce(result, violation)

    def _announce(self, result: Result, violation: Violation) -> None:
        if violation.known or violation.defect in self._found:
            return
        self._found.add(violation.defect)
        if len(self._found) <= _FOUND_LINES_MAX:
            style = "bold red" if violation.fails_gate else "yellow"
            self.meter.print(Text.assemble(("found ", style), short.found_line(result, violation)))
        elif len(self._found) == _FOUND_LINES_MAX + 1:
            self.meter.print(Text("found more, which the report at the end names"))

    def close(self, summary: Summary) -> None:
        self.meter.close()
        room = max(short.LINES_MAX - self.meter.lines_printed, _REPORT_LINES_MIN)
        *lines, totals = short.short_report(summary, time.monotonic() - self._began, room)
        for line in lines:
            self.meter.print(Text(line, "" if line.startswith(" ") else "bold"))
        self.meter.print(Text(totals, "green" if summary.exit_code == 0 else "red"))


class CaseByCaseReport:
    """A line for each case that `detail` asks for, and below a red one its findings."""

    def __init__(self, title: str, cases: int, detail: Detail) -> None:
        self.meter = Meter(title, cases)
        self._detail = detail
        self._told: set[Defect] = set()
        self._done = 0
        self._began = time.monotonic()

    def case(self, outcome: Result | Unjudged) -> None:
        self._done += 1
        self.meter.show(self._done)
        if isinstance(outcome, Unjudged):
            title = inert(f"{outcome.scenario} [{outcome.io}]")
            self._entry("NO VERDICT", "bold yellow", title, text.explain_unjudged(outcome))
            return
        if self._detail == "quiet" or (self._detail == "red" and not outcome.is_new):
            return
        details = text.explain(outcome, self._told) if outcome.is_new else []
        if self._detail == "verbose":
            details += [
                inert(f"{one.verdict} {one.check}: {one.message}") for one in outcome.checks if not one.verdict.red
            ]
        else:
            self._told |= {violation.defect for _, violation in outcome.to_tell if not violation.known}
        word = outcome.verdict.upper() if outcome.fails_gate else text.word_for(outcome)
        style = "yellow" if outcome.is_tolerated else _STYLES[outcome.verdict]
        self._entry(word, style, text.headline(outcome), details)

    def _entry(self, word: str, style: str, title: str, details: list[str]) -> None:
        body = "".join(f"\n     {line}" for line in details)
        if details:
            body += "\n"
        self.meter.print(Text.assemble((word, style), f" {title}", body))

    def close(self, summary: Summary) -> None:
        self.meter.close()
        if self._detail != "quiet":
            style = "green" if summary.exit_code == 0 else "red"
            self.meter.print(Text("\n".join(text.closing(summary, time.monotonic() - self._began)), style))
