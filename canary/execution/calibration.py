"""What is learned of a harness before its first case: its healthy twin, and the pace that its agents must keep.

Only the runs that are made here decide it, and it never changes. So no verdict depends on which cases ran before.
"""

import itertools
import threading
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from canary.errors import Hindered
from canary.execution.one_case.outcome import CaseOutcome, RunOptions
from canary.history import History
from canary.reading.healthy_words import shows_agents_text
from canary.reading.pace import REAL_AGENT_S, has_trouble, prefers_slow_agents, reads_fast_agents
from canary.spec import Case, Scenario, ScenarioFile, Step, Task

# Three calls show which lines follow every call, and which close the run. Counts and ids are masked when lines are
# compared, so this one shape serves every scenario. No harness has these ids among its own words.
_HEALTHY = [Task("amber"), Task("birch"), Task("cedar", deps=["amber"])]
_FAILING = [
    Task(
        "amber",
        steps=[Step(say="Trying"), Step(result="error", text="API Error: 400 {{ cause }}"), Step(exit=1)],
        stated="blocked",
    )
]
_HEALTHY_CALLS_MAX = 24  # Every case waits for the twin, and by then an endless loop has shown all its words.
_FAILING_CALLS_MAX = 3  # A harness may keep a cause to itself until it has tried again.
_BACK_OFF_S_MAX = 2.0  # Of a failing twin, beyond the pauses that the harness always makes.


class Calibration(msgspec.Struct, frozen=True):
    twin: History | None = None  # None if the harness did not run with healthy agents.
    min_seconds: float | None = None  # Set if the harness misreads agents that end sooner.

    def paced(self, case: Case) -> Case:
        """The case, with agents as slow as the twin's."""
        return _with_min_seconds(case, self.min_seconds) if self.min_seconds else case


# Runs a case. With a calibration it is judged, and without one the outcome has only its history.
Run = Callable[[Case, RunOptions, Calibration | None], CaseOutcome]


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
    if twin is None or case.profile.file.agent.min_seconds is not None:
        return Calibration(twin)
    if has_trouble(twin) or _misses_fast_agents_text(case, twin, run):
        slow = _healthy_twin(_with_min_seconds(case, REAL_AGENT_S), _HEALTHY, run)
        if slow and prefers_slow_agents(twin, slow):
            return Calibration(slow, REAL_AGENT_S)
    return Calibration(twin)


def _misses_fast_agents_text(case: Case, twin: History, run: Run) -> bool:
    """Each question takes a longer run than the one before it."""
    if shows_agents_text(twin):
        return False
    # Many a harness shows an agent's text only when it fails.
    if _reads_a_failing_agent(case, twin, run):
        return False
    # And some never do.
    one_slow_call = _healthy_twin(_with_min_seconds(case, REAL_AGENT_S), _HEALTHY[:1], run)
    return one_slow_call is not None and shows_agents_text(one_slow_call)


def _healthy_twin(case: Case, tasks: list[Task], run: Run) -> History | None:
    calls_max = _HEALTHY_CALLS_MAX * len(tasks) // len(_HEALTHY)
    return run(_twin_case(case, tasks), RunOptions(calls_max=calls_max), None).history


def _reads_a_failing_agent(case: Case, twin: History, run: Run) -> bool:
    """The run ends at the first long back-off, whether or not the harness has announced it."""
    file = case.profile.file
    max_gap_s = min(file.max_gap_s, 2 * _longest_pause_s(twin) + _BACK_OFF_S_MAX)
    impatient = replace(case, profile=replace(case.profile, file=replace(file, max_gap_s=max_gap_s)))
    options = RunOptions(bundle=False, calls_max=_FAILING_CALLS_MAX)
    try:
        result = run(_twin_case(impatient, _FAILING), options, Calibration(twin)).result
    except Hindered:  # What hinders a harness after a failure must not cost its healthy cases their verdicts.
        return False
    return result is not None and reads_fast_agents(result)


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
