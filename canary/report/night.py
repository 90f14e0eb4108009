"""The nightly gate's report: what is new, mended or flaky against the baseline."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from canary.model.baseline import Known
from canary.model.errors import EXIT_CANNOT_JUDGE, EXIT_FINDINGS, EXIT_INTERRUPTED
from canary.model.plain import inert, shorten
from canary.report import files
from canary.report.matrix import Matrix
from canary.report.searches import SearchReport, describe
from canary.report.summary import Summary

_ROWS_MAX = 100  # A job's summary page has a limit of 1 MiB.
_CELL_CHARS_MAX = 600


class Change(NamedTuple):
    what: str
    why: str
    repeat: str  # The command that repeats it.


class Flaky(msgspec.Struct, frozen=True):
    scenario: str
    agent: str
    io: str
    check: str
    failed: int
    tries: int

    @property
    def key(self) -> Known:
        return Known(self.scenario, self.agent, self.io, self.check)


@dataclass
class Night:
    date: datetime.date
    catalogue: Summary
    flaky: list[Flaky] = field(default_factory=list)
    selftest: Matrix | None = None
    seeds: SearchReport | None = None

    @property
    def exit_code(self) -> int:
        codes = {self.catalogue.exit_code, self.seeds.exit_code if self.seeds else EXIT_CANNOT_JUDGE}
        if self.selftest and not self.selftest.ok:
            codes.add(EXIT_FINDINGS)
        return next((code for code in (EXIT_INTERRUPTED, EXIT_FINDINGS) if code in codes), max(codes))

    def changes(self) -> dict[str, list[Change]]:
        changes: dict[str, list[Change]] = {"new": [], "flaky": [], "mended": []}
        for kind, change in (*self._catalogue_changes(), *self._selftest_changes(), *self._seed_changes()):
            changes[kind].append(change)
        return changes

    def _catalogue_changes(self) -> Iterator[tuple[str, Change]]:
        rates = {flaky.key: f"failed {flaky.failed} of {flaky.tries} runs" for flaky in self.flaky}
        for result in self.catalogue.ordered:
            for finding in (finding for finding in result.defects if not finding.known):
                key = Known(result.scenario, result.agent, result.io, finding.check)
                if key in rates:
                    yield "flaky", Change(str(key), f"{rates[key]}: {finding.message}", result.repeat)
                else:
                    yield "new", Change(str(key), finding.message, result.repeat)
        for key in self.catalogue.mended:
            if key in rates:
                yield "flaky", Change(str(key), rates[key], "")
            else:
                yield "mended", Change(str(key), "it passes", "")

    def _selftest_changes(self) -> Iterator[tuple[str, Change]]:
        if not self.selftest:
            return
        for row in self.selftest.wrong:
            yield "new", Change(f"the self-test of {row.engine.name}", row.message, "canary selftest")
        for result in self.selftest.alarms:
            yield "new", Change(f"a false alarm on {result.engine}", result.defects[0].message, result.repeat)

    def _seed_changes(self) -> Iterator[tuple[str, Change]]:
        if not self.seeds:
            return
        for find in self.seeds.finds:
            if not find.known:
                yield "flaky" if find.flaky else "new", Change(describe(find), find.message, find.result.repeat)

    def parts(self) -> dict[str, str]:
        catalogue, seeds = self.catalogue, self.seeds
        others = {"known": catalogue.known_cases, "not judged": len(catalogue.unjudged)}
        counts = [f"{count} {name}" for name, count in (*sorted(catalogue.cases.items()), *others.items()) if count]
        return {
            "Catalogue": ", ".join(counts + list(filter(None, [catalogue.cut_short]))) or "no case ran",
            "Self-test": " ".join(self.selftest.closing()) if self.selftest else "not run",
            "Seeds": f"{seeds.seeds}; {seeds.headline()} {seeds.cut_short or ''}".strip() if seeds else "not run",
        }

    def headline(self) -> str:
        words = {0: "passed", EXIT_FINDINGS: "FAILED", EXIT_INTERRUPTED: "was interrupted"}
        counts = ", ".join(f"{len(rows)} {name}" for name, rows in self.changes().items())
        return f"The night of {self.date} {words.get(self.exit_code, 'could not be judged')}: {counts}"

    def lines(self) -> list[str]:
        rows = [f"{name}: {what}: {shorten(why)}" for name, rows in self.changes().items() for what, why, _ in rows]
        return [inert(line) for line in [*rows[:_ROWS_MAX], *filter(None, [self.catalogue.cut_short]), self.headline()]]

    def as_markdown(self) -> str:
        lines = [
            f"# {self.headline()}",
            "",
            f"Engine: {_code(self.catalogue.engine)}",
            "",
            "| Part | Result |",
            "|---|---|",
        ]
        lines += [f"| {name} | {_code(result)} |" for name, result in self.parts().items()]
        for name, rows in self.changes().items():
            if rows:
                lines += ["", f"## {name.capitalize()}", "", "| What | Why | Repeat |", "|---|---|---|"]
                lines += map(_table_row, rows[:_ROWS_MAX])
            if len(rows) > _ROWS_MAX:
                lines += ["", f"{len(rows) - _ROWS_MAX} more are in report.json."]
        return "\n".join([*lines, ""])

    def as_table(self) -> dict[str, object]:
        changes = {
            name: [{"what": what, "why": why, "repeat": repeat or None} for what, why, repeat in rows]
            for name, rows in self.changes().items()
        }
        return {
            "version": 1,
            "date": self.date,
            "engine": self.catalogue.engine,
            "exit_code": self.exit_code,
            **changes,
            "catalogue": files.as_table(self.catalogue),
            "selftest": self.selftest and self.selftest.as_table(),
            "seeds": self.seeds and self.seeds.as_table(),
        }

    def as_summary(self) -> Summary:
        whole = Summary(self.catalogue.engine)
        for part in (self.catalogue, self.seeds and self.seeds.as_summary()):
            if part:
                whole.include(part)
        if self.selftest:
            for result in self.selftest.as_results():
                whole.add(result)
        return whole


def _table_row(change: Change) -> str:
    return f"| {' | '.join(_code(shorten(cell, _CELL_CHARS_MAX)) for cell in change)} |"


def _code(text: str) -> str:
    """As a code span, in which an agent's text can be no link, no markup and no end of the cell."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {inert(text).replace('|', '¦')} {fence}" if text else ""
