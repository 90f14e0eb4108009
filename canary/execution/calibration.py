"""What is learned of a harness before its first case: its two twins, and the pace that its agents must keep.

Only the runs that are made here decide it, and it never changes. So no verdict depends on which cases ran before.
"""

import itertools
import threading
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from canary.checks import judge
from canary.errors import Hindered
from canary.execution.one_case.controls import for_comparison
from canary.execution.one_case.outcome import CaseOutcome, RunOptions
from canary.history import History
from canary.reading.pace import REAL_AGENT_S, has_trouble, prefers_slow_agents, reads_fast_agents
from canary.reading.twin_words import shows_agents_text
from canary.spec import Case, Scenario, ScenarioFile, Step, Task

# Three calls show which lines follow every call, and which close the run. Counts and ids are masked when lines are
# compared, so this one shape serves every scenario. No harness has these ids among its own words.
_HEALTHY = [Task("amber"), Task("birch"), Task("cedar", deps=["amber"])]
_FAILS = [Step(say="Trying"), Step(result="error", text="API Error: 400 {{ cause }}"), Step(exit=1)]
_FAILING = [replace(task, steps=_FAILS, stated="blocked") for task in _HEALTHY]
_HEALTHY_CALLS_MAX = 24  # Every case waits for the twin, and by then an endless loop has shown all its words.
_FAILING_CALLS_MAX = 6  # A harness may keep a cause to itself until it has tried again.
_BACK_OFF_S_MAX = 2.0  # Of a failing twin, beyond the pauses that the harness always makes.


class Calibration(msgspec.Struct, frozen=True):
    twin: History | None = None  # None if the harness did not run with healthy agents.
    failing_twin: History | None = None
    min_seconds: float | None = None  # Set if the harness misreads agents that end sooner.

    def paced(self, case: Case) -> Case:
        """The case, with agents as slow as the twin's."""
        return _with_min_seconds(case, self.min_seconds) if self.min_seconds else case


Run = Callable[[Case, RunOptions, Calibration], CaseOutcome]


class Calibrations:
    """One for each profile, kind of I/O and agent, however many threads ask for it."""

    def __init__(self) -> None:
        self._locks: dict[bytes, threading.Lock] = {}
        self._made: dict[bytes, Calibration] = {}

    def of(self, case: Case, run: Run) -> Calibration:
        key = msgspec.json.encode([case.profile, case.io, case.agent])
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = _calibrate(case, run)
            return self._made[key]


def _calibrate(case: Case, run: Run) -> Calibration:
    twin = _healthy_twin(case, _HEALTHY, run)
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


def _healthy_twin(case: Case, tasks: list[Task], run: Run) -> History | None:
    calls_max = _HEALTHY_CALLS_MAX * len(tasks) // len(_HEALTHY)
    options = RunOptions(calls_max=calls_max, judge=False, origins=True)
    return _kept(run(_twin_case(case, tasks), options, Calibration()).history)


def _failing_twin(case: Case, twin: History, run: Run) -> History | None:
    """The run ends at the first long back-off, whether or not the harness has announced it."""
    file = case.profile.file
    max_gap_s = min(file.max_gap_s, 2 * _longest_pause_s(twin) + _BACK_OFF_S_MAX)
    impatient = replace(case, profile=replace(case.profile, file=replace(file, max_gap_s=max_gap_s)))
    options = RunOptions(calls_max=_FAILING_CALLS_MAX, judge=False)
    try:
        return run(_twin_case(impatient, _FAILING), options, Calibration(twin)).history
    except Hindered:  # What hinders a harness after a failure must not cost its healthy cases their verdicts.
        return None


def _kept(history: History | None) -> History | None:
    return history and for_comparison(history)


def _longest_pause_s(twin: History) -> float:
    """Before the first call, or from the start of one to that of the next."""
    starts_ms = [0, *(call.started.at_ms for call in twin.task_calls)]
    return max((later - earlier for earlier, later in itertools.pairwise(starts_ms)), default=0) / 1000


def _twin_case(case: Case, tasks: list[Task]) -> Case:
    return replace(case, scenario=Scenario("twin", "twin", ScenarioFile(1, sentinel=False, task=tasks)), seed=0)


def _with_min_seconds(case: Case, seconds: float) -> Case:
    file = case.profile.file
    paced = replace(file, agent=replace(file.agent, min_seconds=seconds))
    return replace(case, profile=replace(case.profile, file=paced))
