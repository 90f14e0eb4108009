"""What a search over seeds counts, and what it finds."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from canary.findings.box import Box
from canary.findings.result import CheckResult, Result, Severity, Unjudged, Violation
from canary.spec import ScenarioFile

KINDS_MAX = 200  # Of failures, so that a tally stays small however broken the harness is.


class Breach(NamedTuple):
    """What stays the same when one bug shows in many generated scenarios."""

    check: str
    code: str


def breaches_in(check_results: list[CheckResult]) -> dict[Breach, CheckResult]:
    """One for each code, with a result that holds only that violation."""
    violations = {one.defect: one for checked in check_results for one in checked.violations}
    breaches: dict[Breach, CheckResult] = {}
    for checked in check_results:
        for violation in checked.violations:
            if _stands_alone(violation, violations.get(violation.follows) if violation.follows else None):
                alone = CheckResult.of(checked.check, checked.promise, [violation])
                breaches.setdefault(Breach(checked.check, violation.code), alone)
    return breaches


def _stands_alone(violation: Violation, cause: Violation | None) -> bool:
    """A consequence is left to its cause, unless some `fail_on` would tolerate the cause and not it."""
    if cause is None:
        return True
    return violation.severity is None and cause.severity is not Severity.HIGH


class Sighting(Struct, frozen=True):
    """The lowest seed that shows a breach, and how many do."""

    breach: Breach
    seed: int
    message: str
    count: int = 1
    result: Result | None = None  # Of a run with real processes, which may never happen again.
    variations: ScenarioFile | None = None  # If it was these that showed it, and not the seed's own scenario.


class Tally(Struct):
    """Tallies add up to the same whichever worker ran which seeds, and in whatever order."""

    runs: int = 0
    skipped: int = 0
    mixes: int = 0  # The runs of two or three variations at once, which the seeds have led to.
    seeds: list[tuple[int, int]] = []
    digest: str = "0" * 64  # The sum of the histories' hashes.
    reached: dict[str, int] = {}
    sightings: list[Sighting] = []
    unjudged: Unjudged | None = None
    unjudged_runs: int = 0
    enforced: Box | None = None

    def add(self, other: "Tally") -> None:
        self.runs += other.runs
        self.skipped += other.skipped
        self.mixes += other.mixes
        if other.enforced:
            self.enforced = other.enforced & (self.enforced or other.enforced)
        self.unjudged, self.unjudged_runs = self.unjudged or other.unjudged, self.unjudged_runs + other.unjudged_runs
        self.digest = f"{(int(self.digest, 16) + int(other.digest, 16)) % 2**256:064x}"
        self.reached = dict(Counter(self.reached) + Counter(other.reached))
        self.seeds = _joined([*self.seeds, *other.seeds])
        for sighting in other.sightings:
            self.saw(sighting)

    def saw(self, sighting: Sighting) -> None:
        same = [sighting, *(known for known in self.sightings if known.breach == sighting.breach)]
        first = replace(min(same, key=lambda one: one.seed), count=sum(one.count for one in same))
        others = (known for known in self.sightings if known.breach != sighting.breach)
        self.sightings = sorted([first, *others], key=lambda one: (one.seed, one.breach))[:KINDS_MAX]


def _joined(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """In order, without empty spans, and with neighbours made one."""
    joined: list[tuple[int, int]] = []
    for start, stop in sorted(spans):
        if start >= stop:
            continue
        if joined and joined[-1][1] == start:
            joined[-1] = (joined[-1][0], stop)
        else:
            joined.append((start, stop))
    return joined


class Find(Struct, frozen=True, kw_only=True):
    """A breach, with the scenario that keeps it. That failed in `failed` of `tries` runs."""

    seed: int
    check: str
    code: str
    severity: Severity | None
    message: str
    count: int
    scenario: str  # The file's path.
    text: str
    tasks: int
    failed: int = 1
    tries: int = 1
    flaky: bool = False
    known: bool = False
    tolerated: bool = False
    result: Result

    @property
    def breach(self) -> Breach:
        return Breach(self.check, self.code)

    @property
    def fails_gate(self) -> bool:
        return not self.known and not self.tolerated
