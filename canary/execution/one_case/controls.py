"""The runs that a case is compared with: the harness's healthy twin, and the controls that a scenario asks for."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from canary.findings.result import Result
from canary.history.history import History
from canary.history.snapshot import Snapshot
from canary.reading.pace import REAL_AGENT_S, may_be_too_fast, prefers_slow_agents
from canary.spec.case import Case
from canary.spec.scenario import Failure, Scenario, ScenarioFile, Step, Task

# Three calls show which lines follow every call, and which close the run. Counts and ids are masked when lines are
# compared, so this one shape serves every scenario. No harness has these ids among its own words.
_TWIN = Scenario(
    "twin", "twin", ScenarioFile(1, sentinel=False, task=[Task("amber"), Task("birch"), Task("cedar", deps=["amber"])])
)
TWIN_CALLS_MAX = 24  # Every case waits for the twin, and by then an endless loop has shown all its words.
_LINES_KEPT = 1000  # From each end of the screen.


class Twin(NamedTuple):
    history: History | None  # None if the harness did not run with healthy agents.
    min_seconds: float | None = None

    def paced(self, case: Case) -> Case:
        """The case, with agents as slow as this twin's."""
        return _with_min_seconds(case, self.min_seconds) if self.min_seconds else case


NO_TWIN = Twin(None)


@dataclass
class _Shape:
    """What is known of one profile with one kind of I/O and one agent. Whoever runs a twin of it holds the lock."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    twin: Twin | None = None
    has_tried_slowly: bool = False


class Twins:
    """A twin is run once for each profile, kind of I/O and agent, however many threads ask for it."""

    def __init__(self, observe: Callable[[Case], History | None]) -> None:
        self._observe = observe
        self._shapes: dict[bytes, _Shape] = {}

    def of(self, case: Case) -> Twin:
        shape = self._shape_of(case)
        with shape.lock:
            if shape.twin is None:
                shape.twin = Twin(self._observe(_twin_case(case)))
            return shape.twin

    def slower(self, twin: Twin, case: Case, result: Result) -> Twin | None:
        """The twin to run the case again with, if the harness misreads even healthy agents as fast as our stubs.

        That is decided by two twins, and never by trying the case itself until it passes.
        """
        if twin.min_seconds or case.profile.file.agent.min_seconds is not None:
            return None
        if twin.history is None or not may_be_too_fast(twin.history, result):
            return None
        shape = self._shape_of(case)
        with shape.lock:
            if not shape.has_tried_slowly:
                shape.has_tried_slowly = True
                slow = self._observe(_with_min_seconds(_twin_case(case), REAL_AGENT_S))
                if slow and prefers_slow_agents(twin.history, slow):
                    shape.twin = Twin(slow, REAL_AGENT_S)
            return shape.twin if shape.twin and shape.twin.min_seconds else None

    def _shape_of(self, case: Case) -> _Shape:
        return self._shapes.setdefault(msgspec.json.encode([case.profile, case.io, case.agent]), _Shape())


def _twin_case(case: Case) -> Case:
    return replace(case, scenario=_TWIN, seed=0)


def _with_min_seconds(case: Case, seconds: float) -> Case:
    file = case.profile.file
    paced = replace(file, agent=replace(file.agent, min_seconds=seconds))
    return replace(case, profile=replace(case.profile, file=paced))


def control_cases(case: Case) -> list[Case]:
    """The same case with each of the failures in `compare_with`, or else without its `plan_footer`."""
    file = case.scenario.file
    if file.compare_with:
        return [case.playing(_failing_with(file, failure)) for failure in file.compare_with]
    if file.plan_footer:
        return [case.playing(replace(file, plan_footer=None))]
    return []


def _failing_with(file: ScenarioFile, failure: Failure) -> ScenarioFile:
    def swapped(steps: list[Step]) -> list[Step]:
        return [replace(step, fail=failure) if step.fail else step for step in steps]

    tasks = []
    for task in file.task:
        whens = [replace(when, steps=swapped(when.steps)) for when in task.when]
        tasks.append(replace(task, steps=task.steps and swapped(task.steps), when=whens))
    return replace(file, task=tasks)


def for_comparison(history: History) -> History:
    """Its calls, its screen and its end. It is stored in the history of each case that is compared with it."""
    assert history.seen.last_snapshot
    lines = history.seen.last_snapshot.lines
    if len(lines) > 2 * _LINES_KEPT:
        lines = lines[:_LINES_KEPT] + lines[-_LINES_KEPT:]
    seen = replace(history.seen, printed=[], last_snapshot=Snapshot(history.seen.last_snapshot.at, lines))
    return replace(history, holds=[], seen=seen, left=replace(history.left, plans=[]))
