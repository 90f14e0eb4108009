"""The nightly run's report: what is new, mended or flaky against the baseline."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from canary.errors import EXIT_CANNOT_JUDGE, EXIT_FINDINGS, EXIT_INTERRUPTED
from canary.findings.finding import findings_in, new_roots
from canary.findings.known import entry_for
from canary.findings.result import Result, Severity, Violation
from canary.report import files, text
from canary.report.matrix import Matrix
from canary.report.searches import SearchReport, describe
from canary.report.summary import Summary
from canary.spec.baseline import Known
from canary.text.plain import inert, shorten

_ROWS_MAX = 100  # A job's summary page has a limit of 1 MiB.
_CELL_CHARS_MAX = 600
_POINTER = "`canary explain CODE` says why a finding matters, shows an example, and says how to declare it a choice."
_ALLOW_NAMESPACES = "On Ubuntu, first run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`."


class Change(NamedTuple):
    what: str
    why: str
    repeat: str  # The command that repeats it.
    code: str | None = None
    severity: Severity | None = None
    tolerated: bool = False

    @property
    def kind(self) -> str:
        """Its severity and code, as far as it has them."""
        kind = ": ".join(filter(None, [self.severity, self.code]))
        return f"{kind} (tolerated)" if self.tolerated else kind


class Flaky(NamedTuple):
    key: Known
    failed: int
    tries: int


class NewViolation(NamedTuple):
    key: Known
    result: Result
    violation: Violation


def new_in(summary: Summary) -> Iterator[NewViolation]:
    for result in summary.ordered:
        for checked, violation in result.to_tell:
            if not violation.known:
                yield NewViolation(entry_for(result, checked.check, violation.code), result, violation)


@dataclass
class Night:
    date: datetime.date
    catalogue: Summary
    flaky: list[Flaky] = field(default_factory=list)
    selftest: Matrix | None = None
    seeds: SearchReport | None = None
    unwritten: list[str] = field(default_factory=list)  # Why a report could not be written.

    @property
    def exit_code(self) -> int:
        codes = {self.catalogue.exit_code, self.seeds.exit_code if self.seeds else EXIT_CANNOT_JUDGE}
        if self.selftest and not self.selftest.ok:
            codes.add(EXIT_FINDINGS)
        if EXIT_INTERRUPTED in codes:
            return EXIT_INTERRUPTED
        return EXIT_FINDINGS if EXIT_FINDINGS in codes else max(codes)

    def changes(self) -> dict[str, list[Change]]:
        changes: dict[str, list[Change]] = {"new": [], "flaky": [], "mended": []}
        for kind, change in (*self._catalogue_changes(), *self._selftest_changes(), *self._seed_changes()):
            changes[kind].append(change)
        return changes

    def _catalogue_changes(self) -> Iterator[tuple[str, Change]]:
        rates = {flaky.key: f"failed {flaky.failed} of {flaky.tries} runs" for flaky in self.flaky}
        for key, result, one in new_in(self.catalogue):
            change = Change(key.place, one.message, result.repeat, one.code, one.severity, one.tolerated)
            if key in rates:
                yield "flaky", change._replace(why=f"{rates[key]}: {one.message}")
            else:
                yield "new", change
        for key in self.catalogue.mended:
            if key in rates:
                yield "flaky", Change(key.place, rates[key], "", key.code)
            else:
                yield "mended", Change(key.place, "it no longer shows", "", key.code)

    def _selftest_changes(self) -> Iterator[tuple[str, Change]]:
        if not self.selftest:
            return
        for row in self.selftest.wrong:
            yield "new", Change(f"the self-test of {row.harness.name}", row.message, "canary selftest")
        for result in self.selftest.alarms:
            yield "new", Change(f"a false alarm on {result.harness}", result.defects[0].message, result.repeat)

    def _seed_changes(self) -> Iterator[tuple[str, Change]]:
        if not self.seeds:
            return
        for find in self.seeds.finds:
            if not find.known:
                change = Change(
                    describe(find), find.message, find.result.repeat, find.code, find.severity, find.tolerated
                )
                yield "flaky" if find.flaky else "new", change

    def parts(self) -> dict[str, str]:
        catalogue, seeds = self.catalogue, self.seeds
        others = {"known": catalogue.known_cases, "not judged": len(catalogue.unjudged)}
        counts = [f"{count} {name}" for name, count in (*sorted(catalogue.cases.items()), *others.items()) if count]
        if catalogue.cut_short:
            counts.append(catalogue.cut_short)
        parts = {"Scenarios": ", ".join(counts) or "no case ran"}
        if self.selftest:
            parts["Self-test"] = " ".join(self.selftest.closing())
        parts["Seeds"] = f"{seeds.seeds}; {seeds.headline()} {seeds.cut_short or ''}".strip() if seeds else "not run"
        return parts

    def headline(self) -> str:
        words = {0: "passed", EXIT_FINDINGS: "FAILED", EXIT_INTERRUPTED: "was interrupted"}
        counts = ", ".join(f"{len(rows)} {name}" for name, rows in self.changes().items())
        return f"The night of {self.date} {words.get(self.exit_code, 'could not be judged')}: {counts}"

    def _tolerance(self) -> list[str]:
        count = sum(change.tolerated for changes in self.changes().values() for change in changes)
        return text.tolerance(count, "finding", self.catalogue.fail_on)

    def lines(self) -> list[str]:
        rows = [_line(name, change) for name, changes in self.changes().items() for change in changes]
        lines = rows[:_ROWS_MAX]
        if new_roots(self.as_summary().ordered):
            lines.append(_POINTER)
        if self.catalogue.cut_short:
            lines.append(self.catalogue.cut_short)
        return [inert(line) for line in [*lines, *self._tolerance(), self.headline()]]

    def _findings_table(self) -> list[str]:
        rows = []
        for finding, followers in new_roots(self.as_summary().ordered):
            severity = (finding.severity or "unknown") if finding.fails_gate else f"{finding.severity} (tolerated)"
            cells = (severity, finding.code, str(len(finding.cases)), finding.message)
            where = text.short_path(finding.place) if finding.place else ""
            rows.append(_table_row(*cells, where, finding.fix, text.tags(followers)))
        head = [
            "| Severity | Code | Cases | For example | Where | Fix | Also explains |",
            "|---|---|---|---|---|---|---|",
        ]
        return ["", "## Findings", "", *head, *rows, "", _POINTER] if rows else []

    def as_markdown(self) -> str:
        lines = [f"# {self.headline()}", "", f"Harness: {_code(self.catalogue.harness)}"]
        lines += ["", "| Part | Result |", "|---|---|"]
        lines += [f"| {name} | {_code(result)} |" for name, result in self.parts().items()]
        if box := self.as_summary().enforced:
            lines += ["", text.enforcement(box) if box.network else f"**{text.enforcement(box)}** {_ALLOW_NAMESPACES}"]
        for sentence in self._tolerance():
            lines += ["", sentence]
        lines += self._findings_table()
        for name, rows in self.changes().items():
            if rows:
                lines += ["", f"## {name.capitalize()}", "", "| What | Code | Why | Repeat |", "|---|---|---|---|"]
                lines += [_table_row(row.what, row.kind, row.why, row.repeat) for row in rows[:_ROWS_MAX]]
            if len(rows) > _ROWS_MAX:
                lines += ["", f"{len(rows) - _ROWS_MAX} more are in report.json."]
        return "\n".join([*lines, ""])

    def as_table(self) -> dict[str, object]:
        changes = {
            name: [{**row._asdict(), "repeat": row.repeat or None} for row in rows]
            for name, rows in self.changes().items()
        }
        return {
            "version": 1,
            "date": self.date,
            "engine": self.catalogue.harness,
            "exit_code": self.exit_code,
            "findings": findings_in(self.as_summary().ordered),
            **changes,
            "catalogue": files.as_table(self.catalogue),
            "selftest": self.selftest.as_table() if self.selftest else None,
            "seeds": self.seeds.as_table() if self.seeds else None,
        }

    def as_summary(self) -> Summary:
        whole = Summary(self.catalogue.harness, fail_on=self.catalogue.fail_on)
        whole.include(self.catalogue)
        if self.seeds:
            whole.include(self.seeds.as_summary())
        if self.selftest:
            for result in self.selftest.as_results():
                whole.add(result)
        return whole


def _line(name: str, change: Change) -> str:
    line = f"{name}: {change.what}: {shorten(change.why)}"
    return f"{line} [{change.kind}]" if change.kind else line


def _table_row(*cells: str) -> str:
    return f"| {' | '.join(_code(shorten(cell, _CELL_CHARS_MAX)) for cell in cells)} |"


def _code(words: str) -> str:
    """As a code span, in which an agent's text can be no link, no markup and no end of the cell."""
    fence = "`" * (1 + max(map(len, re.findall("`+", words)), default=0))
    return f"{fence} {inert(words).replace('|', '¦')} {fence}" if words else ""
