"""The gate: which violations fail a run. All do, but those in the baseline and those below `fail_on`."""

from typing import NamedTuple

from msgspec.structs import replace

from canary.findings.known import is_known, is_known_anywhere
from canary.findings.result import CheckResult, Result, Severity, rank
from canary.spec import Profile
from canary.spec.baseline import Baseline


class Gate(NamedTuple):
    baseline: Baseline | None = None
    fail_on: Severity | None = None

    def tolerates(self, severity: Severity | None) -> bool:
        if self.fail_on is None:
            return False
        if severity is None:
            return False  # An unknown may hide a defect of any severity.
        return rank(severity) > rank(self.fail_on)

    def knows_generated(self, check: str, code: str) -> bool:
        """No baseline can list a generated scenario, so an entry for any case will do."""
        return self.baseline is not None and is_known_anywhere(self.baseline, check, code)

    def mark(self, result: Result) -> Result:
        """The same result, with `known` and `tolerated` set on each violation."""
        return replace(result, checks=[self._mark(result, checked) for checked in result.checks])

    def _mark(self, result: Result, checked: CheckResult) -> CheckResult:
        marked = []
        for violation in checked.violations:
            known = self.baseline is not None and is_known(self.baseline, result, checked.check, violation.code)
            marked.append(replace(violation, known=known, tolerated=self.tolerates(violation.severity)))
        return checked.with_violations(marked)


def fail_on_of(flag: str | None, profile: Profile) -> Severity | None:
    """The flag wins over the profile."""
    name = flag or profile.file.fail_on
    return Severity(name) if name else None
