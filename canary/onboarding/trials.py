"""Runs drafts of a profile, several at a time, since most of a harness's time goes by in waiting."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from canary.errors import InputError
from canary.execution.one_case.outcome import CaseOutcome, RunOptions
from canary.execution.scheduling.scheduler import Scheduler
from canary.history import Call, History
from canary.history.project import ProjectCopy
from canary.onboarding.draft import Draft
from canary.spec import DEFAULT_AGENT, Case, Io, Profile, Scenario, ScenarioFile, Task
from canary.spec.version import VERSION

TASK_IDS = ("amber", "birch", "cedar", "dune", "elm", "fern")  # No harness has these among its own words.
SPARE_CALLS = 3
_AT_ONCE = 8


def healthy(tasks: int, spare_calls: int = 0) -> ScenarioFile:
    return ScenarioFile(
        VERSION, sentinel=False, spare_calls=spare_calls, task=[Task(name) for name in TASK_IDS[:tasks]]
    )


class Attempt(NamedTuple):
    """What to try."""

    draft: Draft
    scenario: ScenarioFile
    calls_max: int  # The harness is stopped when it begins one more call for a task.
    io: Io | None = None  # None: the one on which this harness was first seen to work.
    idle_s_max: float | None = None  # Or when it has been idle for so long.
    is_lenient: bool = True  # Then a call which the real CLI would refuse hides nothing else.


@dataclass(frozen=True)
class Trial:
    """An attempt, and what came of it."""

    attempt: Attempt
    outcome: CaseOutcome

    @property
    def draft(self) -> Draft:
        return self.attempt.draft

    @property
    def called_a_stub(self) -> bool:
        return self.outcome.history is not None

    @property
    def history(self) -> History:
        assert self.outcome.history
        return self.outcome.history

    @property
    def calls(self) -> list[Call]:
        """Those that had a prompt: also side calls, but no call for the version."""
        calls = self.outcome.history.calls if self.outcome.history else []
        return [call for call in calls if call.number in self.outcome.prompts]

    @property
    def prompts(self) -> list[str]:
        return list(self.outcome.prompts.values())

    @property
    def exited(self) -> bool:
        return self.called_a_stub and self.history.seen.ending == "exited"

    @property
    def ended_well(self) -> bool:
        return self.called_a_stub and self.history.ended_without_error

    @property
    def output(self) -> str:
        if self.outcome.unjudged:
            return self.outcome.unjudged.output
        assert self.history.seen.last_snapshot
        return "\n".join(line.text for line in self.history.seen.last_snapshot.lines)


class Trials(AbstractContextManager["Trials"]):
    def __init__(self, profile_path: Path, scratch: Path) -> None:
        self.io: Io = "pipe"
        self.one_at_a_time = False
        self.done: list[Trial] = []
        self._profile_path = str(profile_path.absolute())
        self._seeds = itertools.count()
        self._scheduler = Scheduler(scratch, _AT_ONCE)

    def go_on_with(self, at_once: int) -> None:
        self.one_at_a_time = at_once == 1
        self._scheduler.go_on_with(at_once)

    def project_of(self, draft: Draft) -> ProjectCopy:
        project = self._scheduler.runner.projects.of(self.profile_of(draft))
        assert project
        return project

    def run(self, attempts: Sequence[Attempt]) -> list[Trial]:
        with self.in_turn(attempts) as trials:
            return list(trials)

    @contextlib.contextmanager
    def in_turn(self, attempts: Sequence[Attempt]) -> Iterator[Iterator[Trial]]:
        """Later attempts start ahead of their turn. Those that nobody has asked for by the end are stopped."""
        work = [partial(self._run_one, attempt, next(self._seeds)) for attempt in attempts]
        with self._scheduler.in_order(work) as trials:
            yield map(self._noted, trials)

    def _noted(self, trial: Trial) -> Trial:
        self.done.append(trial)
        return trial

    def _run_one(self, attempt: Attempt, seed: int) -> Trial:
        scenario = Scenario("init", "init", attempt.scenario)
        profile = self.profile_of(attempt.draft.with_agent(lenient=attempt.is_lenient))
        options = RunOptions(
            history=True,
            bundle=False,
            twin=False,
            calls_max=attempt.calls_max,
            idle_s_max=attempt.idle_s_max,
            details=True,
        )
        outcome = self._scheduler.runner.run(
            Case(scenario, profile, attempt.io or self.io, DEFAULT_AGENT, seed), options
        )
        if outcome.bad_input:
            raise InputError(outcome.bad_input)
        if outcome.was_hindered:  # Or we would learn from it what the harness does not do.
            outcome.judged()
        return Trial(attempt, outcome)

    def profile_of(self, draft: Draft) -> Profile:
        return Profile(self._profile_path, self._profile_path, draft.file)

    def __exit__(self, *_: object) -> None:
        self._scheduler.close()
