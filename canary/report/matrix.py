"""The self-test's report: which check caught which broken harness."""

from typing import NamedTuple

from msgspec.structs import replace

from canary.findings.result import CheckResult, Result, Severity, Verdict, Violation
from canary.report.text import explain
from canary.spec.broken import Broken
from canary.text.plain import count_of, inert


class Row(NamedTuple):
    harness: Broken
    check: str  # The one that has the harness's code.
    result: Result | None

    @property
    def checks(self) -> list[CheckResult]:
        return self.result.checks if self.result else []

    @property
    def defects(self) -> list[CheckResult]:
        """The red checks that follow from no other."""
        return self.result.defects if self.result else []

    @property
    def caught_by(self) -> list[str]:
        return [defect.check for defect in self.defects if defect.verdict is Verdict.FAIL]

    @property
    def message(self) -> str:
        return next((one.message for one in self.checks if one.check == self.check), "it was not judged")

    @property
    def ok(self) -> bool:
        """Caught under the stated code, with the stated message, and with no other finding than is stated."""
        harness, violations = self.harness, [one for checked in self.checks for one in checked.violations]
        is_caught = any(one.code == harness.code and harness.message in one.message for one in violations)
        standing = [one.code for one in violations if one.severity and not one.follows]
        return is_caught and sorted(standing) == sorted(harness.findings or [harness.code])


class Matrix(NamedTuple):
    rows: list[Row]
    checks: list[str]
    controls: list[Result]  # The same scenarios on the sound harnesses.
    unjudged: int = 0

    @property
    def wrong(self) -> list[Row]:
        return [row for row in self.rows if not row.ok]

    @property
    def alarms(self) -> list[Result]:
        return [result for result in self.controls if result.verdict.red]

    @property
    def ok(self) -> bool:
        return not self.wrong and not self.unjudged and not self.alarms

    def lines(self) -> list[str]:
        checks, width = self.checks, max(len(row.harness.name) for row in self.rows)
        out = [f"{'':{width}}  {'│ ' * index}{check}" for index, check in enumerate(checks)]
        for row in sorted(self.rows, key=lambda row: (checks.index(row.check), row.harness.code)):
            red = {one.check for one in row.checks if one.verdict.red}
            cells = " ".join("X" if check in row.caught_by else "o" if check in red else "·" for check in checks)
            said = f"{'' if row.ok else 'WRONG: '}{row.harness.code}: {row.message}"
            out.append(f"{row.harness.name:{width}}  {cells}  {said}")
        out += ["", "X: the check caught it.  o: it failed too, as a consequence."]
        for harness, check, result in self.wrong:
            stated = f"{check} must fail with {harness.message or harness.code}, and give no other finding"
            out.append(f"WRONG {harness.name}: in {harness.scenario}, {stated}")
            out += _details(result)
        for r in self.alarms:
            out += [
                f"FALSE ALARM on {r.harness}: {r.label}: {r.defects[0].check}: {r.defects[0].message}",
                *_details(r),
            ]
        return [inert(line) for line in out + self.closing()]

    def closing(self) -> list[str]:
        sound = len({result.harness for result in self.controls})
        caught = [row for row in self.rows if row.ok]
        codes = count_of(len({row.harness.code for row in caught}), "code")
        lines = [
            f"{len(caught)} of {len(self.rows)} broken harnesses were caught as stated, under {codes}.",
            f"{len(self.alarms)} false alarms in {len(self.controls)} cases of {sound} sound harnesses.",
        ]
        if self.unjudged:
            lines.append(f"{self.unjudged} cases gave no verdict.")
        return lines

    def as_table(self) -> dict[str, object]:
        harnesses = [
            {
                "name": row.harness.name,
                "family": row.harness.family,
                "scenario": row.harness.scenario,
                "code": row.harness.code,
                "meant_for": row.check,
                "caught_by": row.caught_by,
                "message": row.message,
                "ok": row.ok,
            }
            for row in self.rows
        ]
        sound = [{"name": r.harness, "scenario": r.scenario, "io": r.io, "verdict": r.verdict} for r in self.controls]
        return {"version": 1, "engines": harnesses, "sound": sound}

    def as_results(self) -> list[Result]:
        """The whole self-test as one case, for the reports that list cases."""
        message = " ".join(self.closing())
        checked = CheckResult(check="selftest", verdict=Verdict.PASS, message=message)
        if not self.ok:
            wrong = [f"{row.harness.name}: {row.message}" for row in self.wrong]
            violation = Violation(code="selftest", severity=Severity.HIGH, message=message, evidence=wrong)
            checked = CheckResult.of("selftest", "", [violation])
        whole = Result(scenario="selftest", io="pipe", agent="any", verdict=checked.verdict, checks=[checked])
        return [replace(whole, repeat="canary selftest")]


def _details(result: Result | None) -> list[str]:
    if result is None:
        return ["     it was not judged"]
    lines = explain(result) if result.verdict.red else ["no check failed", *explain(result)]
    return [f"     {line}" for line in lines]
