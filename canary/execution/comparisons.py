"""The runs that a case is compared with: the harness's healthy twin, and the controls that a scenario asks for."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from canary.checks.pace import REAL_AGENT_S, may_be_too_fast, prefers_slow_agents
from canary.model.case import Case
from canary.model.finding import Result
from canary.model.history import History, Snapshot
from canary.model.scenario import Failure, Scenario, ScenarioFile, Step, Task

# Three calls show which lines follow every call, and which close the run. Counts and ids are masked when lines are
# compared, so this one shape serves every scenario. No harness has these ids among its own words.
_TWIN = Scenario(
    "twin", "twin", ScenarioFile(1, sentinel=False, task=[Task("amber"), Task("birch"), Task("cedar", deps=["amber"])])
)
_LINES_KEPT = 1000  # From each end of the screen.


@dataclass
class _Twin:
    history: History | None
    min_seconds: float | None = None
    has_tried_slowly: bool = False


class Twins:
    """A twin is run once for each profile, kind of I/O and agent."""

    def __init__(self, observe: Callable[[Case], History | None]) -> None:
        self._observe = observe
        self._by_shape: dict[bytes, _Twin] = {}

    def of(self, case: Case) -> History | None:
        if _shape(case) not in self._by_shape:
            self._by_shape[_shape(case)] = _Twin(self._observe(_twin_case(case)))
        return self._by_shape[_shape(case)].history

    def paced(self, case: Case) -> Case:
        """The case, with agents as slow as this harness was found to need."""
        twin = self._by_shape.get(_shape(case))
        return _with_min_seconds(case, twin.min_seconds) if twin and twin.min_seconds else case

    def slows_down_for(self, case: Case, result: Result) -> bool:
        """Whether this result is void, since the harness misreads even healthy agents that are as fast as our stubs.

        That is decided by two twins, and never by trying the case itself until it passes.
        """
        twin = self._by_shape[_shape(case)]
        if twin.has_tried_slowly or case.profile.file.agent.min_seconds is not None:
            return False
        if twin.history is None or not may_be_too_fast(twin.history, result):
            return False
        twin.has_tried_slowly = True
        slow = self._observe(_with_min_seconds(_twin_case(case), REAL_AGENT_S))
        if slow is None or not prefers_slow_agents(twin.history, slow):
            return False
        twin.history, twin.min_seconds = slow, REAL_AGENT_S
        return True


def _shape(case: Case) -> bytes:
    return msgspec.json.encode([case.profile, case.io, case.agent])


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
    assert history.last_snapshot
    lines = history.last_snapshot.lines
    if len(lines) > 2 * _LINES_KEPT:
        lines = lines[:_LINES_KEPT] + lines[-_LINES_KEPT:]
    return replace(history, holds=[], printed=[], plans=[], last_snapshot=Snapshot(history.last_snapshot.at, lines))
