"""What is learned of a harness before its first case: its twins, its clock, and the pace that its agents must keep.

Only the runs that are made here decide it, and it never changes. So no verdict depends on which cases ran before.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from canary.checks import judge
from canary.checks.waits import pauses
from canary.errors import Hindered
from canary.execution.one_case.controls import for_comparison
from canary.execution.one_case.outcome import CaseOutcome, RunOptions
from canary.history import History
from canary.reading.pace import REAL_AGENT_S, has_trouble, prefers_slow_agents, reads_fast_agents
from canary.reading.stories import change_by_clock, is_told_alike
from canary.reading.twin_words import shows_agents_text
from canary.spec import Case, Scenario, ScenarioFile, Step, Task
from canary.spec.version import VERSION
from canary.variations.variation import survey_of

# Three calls show which lines follow every call, and which close the run. Counts and ids are masked when lines are
# compared, so this one shape serves every scenario. No harness has these ids among its own words.
_HEALTHY = [Task("amber"), Task("birch"), Task("cedar", deps=["amber"])]
_FAILS = [Step(say="Trying"), Step(result="error", text="API Error: 400 {{ cause }}"), Step(exit=1)]
_FAILING = [replace(task, steps=_FAILS, stated="blocked") for task in _HEALTHY]
_HEALTHY_CALLS_MAX = 24  # Every case waits for the twin, and by then an endless loop has shown all its words.
_FAILING_CALLS_MAX = 6  # A harness may keep a cause to itself until it has tried again.
_BACK_OFF_S_MAX = 2.0  # Of a failing twin on the real clock, beyond the pauses that the harness always makes.
# For so long the twin on the real clock may pause, since the first result waits for it. Many loops sleep for 2 s.
_REAL_PAUSES_S, _REAL_PAUSES_IN_DOUBT_S = 2.2, 15.0

T = TypeVar("T")


class Calibration(msgspec.Struct, frozen=True):
    twin: History | None = None  # None if the harness did not run with healthy agents.
    failing_twin: History | None = None
    min_seconds: float | None = None  # Set if the harness misreads agents that end sooner.
    survey: History | None = None  # Only for a case that needs it.
    clock_changes: str | None = None  # What the harness does otherwise where its time is skipped.

    def applied_to(self, case: Case) -> Case:
        """The case on the twin's clock, with agents as slow as the twin's."""
        case = case.on_real_clock() if self.clock_changes else case
        return _with_min_seconds(case, self.min_seconds) if self.min_seconds else case


Run = Callable[[Case, RunOptions, Calibration], CaseOutcome]


class Calibrations:
    """One for each profile, kind of I/O and agent, however many threads ask for it."""

    def __init__(self) -> None:
        self._locks: dict[bytes, threading.Lock] = {}
        self._made: dict[bytes, Any] = {}

    def of(self, case: Case, run: Run) -> Calibration:
        if change := self._change_by_clock(case, run):
            return self._once("real", case, lambda: _on_real_clock(case, change, run))
        return self._presumed(case, run)

    def likely(self, case: Case, run: Run) -> Calibration:
        """For a case that starts while another thread is still finding out whether the clock changes anything."""
        self._twin(case, run)
        is_in_doubt = self._lock("change", case).locked()
        return self._presumed(case, run) if is_in_doubt else self.of(case, run)

    def with_survey(self, calibration: Calibration, case: Case, run: Run) -> Calibration:
        calibrated = calibration.applied_to(case)
        return replace(
            calibration, survey=self._once("survey", calibrated, lambda: _survey(calibrated, calibration, run))
        )

    def terminal_matters(self, case: Case, run: Run) -> bool:
        """Whether this case may go otherwise on a pty than on a pipe."""
        scenario = case.scenario.file
        if scenario.is_about_the_terminal:
            return True
        pty, pipe = (self._presumed(replace(case, io=io), run) for io in ("pty", "pipe"))
        if not self._once("alike", case, lambda: _are_alike(pty, pipe)):
            return True
        return scenario.has_odd_text and bool(pty.twin and pty.twin.seen.has_escapes)

    def _twin(self, case: Case, run: Run) -> History | None:
        return self._once("twin", case, lambda: _healthy_twin(case, _HEALTHY, run))

    def _presumed(self, case: Case, run: Run) -> Calibration:
        return self._once("presumed", case, lambda: _calibrate(case, self._twin(case, run), run))

    def _change_by_clock(self, case: Case, run: Run) -> str | None:
        return self._once("change", case, lambda: _change_by_clock(case, self._twin(case, run), run))

    def _once(self, what: str, case: Case, make: Callable[[], T]) -> T:
        with self._lock(what, case):
            if (key := _key(what, case)) not in self._made:
                self._made[key] = make()
            made: T = self._made[key]
            return made

    def _lock(self, what: str, case: Case) -> threading.Lock:
        return self._locks.setdefault(_key(what, case), threading.Lock())


def _key(what: str, case: Case) -> bytes:
    return msgspec.json.encode([what, case.profile, case.io, case.agent])


def _are_alike(one: Calibration, other: Calibration) -> bool:
    return is_told_alike(one.twin, other.twin) and is_told_alike(one.failing_twin, other.failing_twin)


def _change_by_clock(case: Case, twin: History | None, run: Run) -> str | None:
    if case.profile.file.clock == "real" or (twin and not twin.given.skips_time):
        return None
    is_in_doubt = twin is None or has_trouble(twin)
    if twin and not (twin.seen.skipped_ms or is_in_doubt):
        return None  # It went well in real time.
    real = _healthy_twin(
        case.on_real_clock(), _HEALTHY, run, _REAL_PAUSES_IN_DOUBT_S if is_in_doubt else _REAL_PAUSES_S
    )
    # What shows only once was chance.
    return change_by_clock(twin, real) and change_by_clock(_healthy_twin(case, _HEALTHY, run), real)


def _on_real_clock(case: Case, change: str, run: Run) -> Calibration:
    case = case.on_real_clock()
    return replace(_calibrate(case, _healthy_twin(case, _HEALTHY, run), run), clock_changes=change)


def _calibrate(case: Case, twin: History | None, run: Run) -> Calibration:
    if twin is None:
        return Calibration()
    failing_twin = _failing_twin(case, twin, run)
    if case.profile.file.agent.min_seconds is None and _may_be_too_fast(case, twin, failing_twin, run):
        slow_case = _with_min_seconds(case, REAL_AGENT_S)
        slow = _healthy_twin(slow_case, _HEALTHY, run)
        if slow and prefers_slow_agents(twin, slow):
            return Calibration(slow, _kept(_failing_twin(slow_case, slow, run)), REAL_AGENT_S)
    return Calibration(twin, _kept(failing_twin))


def _may_be_too_fast(case: Case, twin: History, failing_twin: History | None, run: Run) -> bool:
    if has_trouble(twin):
        return True
    if shows_agents_text(twin):
        return False
    # Many a harness shows an agent's text only when it fails.
    if failing_twin and reads_fast_agents(judge(failing_twin)):
        return False
    # And some never do.
    one_slow_call = _healthy_twin(_with_min_seconds(case, REAL_AGENT_S), _HEALTHY[:1], run)
    return one_slow_call is not None and shows_agents_text(one_slow_call)


def _healthy_twin(case: Case, tasks: list[Task], run: Run, idle_s_max: float | None = None) -> History | None:
    calls_max = _HEALTHY_CALLS_MAX * len(tasks) // len(_HEALTHY)
    options = RunOptions(calls_max=calls_max, idle_s_max=idle_s_max, judge=False, origins=True)
    return _kept(run(_twin_case(case, tasks), options, Calibration()).history)


def _failing_twin(case: Case, twin: History, run: Run) -> History | None:
    """On the real clock, the run ends at the first long back-off."""
    usual_s = max((pause.seconds for pause in pauses(twin)), default=0)
    idle_s_max = None if twin.given.skips_time else _FAILING_CALLS_MAX * usual_s + _BACK_OFF_S_MAX
    options = RunOptions(calls_max=_FAILING_CALLS_MAX, idle_s_max=idle_s_max, judge=False)
    try:
        return run(_twin_case(case, _FAILING), options, Calibration(twin)).history
    except Hindered:  # What hinders a harness after a failure must not cost its healthy cases their verdicts.
        return None


def _survey(case: Case, calibration: Calibration, run: Run) -> History | None:
    """It is apart from the twin, which it would slow down, and for which every case waits."""
    if calibration.twin is None:
        return None
    surveyed = replace(case, scenario=survey_of(case.profile.file), seed=0)
    options = RunOptions(calls_max=_HEALTHY_CALLS_MAX, judge=False, survey=True)
    return _kept(run(surveyed, options, calibration).history)


def _kept(history: History | None) -> History | None:
    return history and for_comparison(history)


def _twin_case(case: Case, tasks: list[Task]) -> Case:
    return replace(case, scenario=Scenario("twin", "twin", ScenarioFile(VERSION, sentinel=False, task=tasks)), seed=0)


def _with_min_seconds(case: Case, seconds: float) -> Case:
    file = case.profile.file
    paced = replace(file, agent=replace(file.agent, min_seconds=seconds))
    return replace(case, profile=replace(case.profile, file=paced))
