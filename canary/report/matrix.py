"""The self-test's report: which check caught which broken engine."""

from typing import NamedTuple

import msgspec

from canary.model.broken import Broken
from canary.model.finding import Result, Verdict
from canary.model.plain import inert


class Row(NamedTuple):
    engine: Broken
    result: Result | None

    @property
    def caught_by(self) -> list[str]:
        return (
            [finding.check for finding in self.result.defects if finding.verdict is Verdict.FAIL] if self.result else []
        )

    @property
    def message(self) -> str:
        findings = self.result.checks if self.result else []
        return next(
            (finding.message for finding in findings if finding.check == self.engine.check), "it was not judged"
        )

    @property
    def ok(self) -> bool:
        """Caught by the check meant for it, for the stated reason, and as one defect."""
        return self.caught_by == [self.engine.check] and self.engine.reason in self.message


def lines(rows: list[Row], checks: list[str], controls: list[Result]) -> list[str]:
    width = max(len(row.engine.name) for row in rows)
    out = [f"{'':{width}}  {'│ ' * index}{check}" for index, check in enumerate(checks)]
    for row in sorted(rows, key=lambda row: (checks.index(row.engine.check), row.engine.name)):
        red = {finding.check for finding in row.result.checks if finding.verdict.red} if row.result else set()
        cells = " ".join("X" if check in row.caught_by else "o" if check in red else "·" for check in checks)
        out.append(f"{row.engine.name:{width}}  {cells}  {'' if row.ok else 'WRONG: '}{row.message}")
    alarms = [result for result in controls if result.verdict.red]
    out += ["", "X: the check caught it.  o: it failed too, as a consequence."]
    out += [f"FALSE ALARM on {r.engine}: {r.label}: {r.defects[0].check}: {r.defects[0].message}" for r in alarms]
    sound = " and ".join(dict.fromkeys(result.engine for result in controls))
    out.append(f"{sum(row.ok for row in rows)} of {len(rows)} broken engines were caught as stated.")
    out.append(f"{len(alarms)} false alarms in {len(controls)} cases of the sound engines, {sound}.")
    return [inert(line) for line in out]


def as_json(rows: list[Row], controls: list[Result]) -> bytes:
    engines = [
        {
            "name": row.engine.name,
            "scenario": row.engine.scenario,
            "meant_for": row.engine.check,
            "caught_by": row.caught_by,
            "message": row.message,
            "ok": row.ok,
        }
        for row in rows
    ]
    sound = [{"name": result.engine, "scenario": result.scenario, "verdict": result.verdict} for result in controls]
    return msgspec.json.format(msgspec.json.encode({"version": 1, "engines": engines, "sound": sound})) + b"\n"
