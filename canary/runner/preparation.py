"""Brings a case's workspace to the state in which the harness is to find it."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from canary.history.passed_on import reaches
from canary.history.records import texts_of
from canary.runner.observer import Observer
from canary.runner.questions import Questions
from canary.runner.watchdog import DAY_S
from canary.runner.workspace import earlier_record
from canary.runner.workspace.workspace import EarlierRun, Workspace


def prepare(workspace: Workspace, isolated: bool, questions: Questions, close_box: Callable[[Workspace], None]) -> None:
    """Afresh or, where the scenario has earlier tasks, as a run of those leaves it."""
    scenario = workspace.case.scenario.file
    if scenario.earlier_task:
        _run_earlier_tasks(workspace, isolated, questions, close_box)
    else:
        workspace.build(close_box)
    if scenario.starts_at:
        time.sleep(_seconds_until(scenario.starts_at))


def _seconds_until(time_of_day: str) -> float:
    """In UTC. Only a case that skips time is asked to wait for it."""
    hours, minutes = map(int, time_of_day.split(":"))
    return (hours * 3600 + minutes * 60 - time.time()) % DAY_S


def _run_earlier_tasks(
    workspace: Workspace, isolated: bool, questions: Questions, close_box: Callable[[Workspace], None]
) -> None:
    case, scenario = workspace.case, workspace.case.scenario.file
    # With another seed, no token and no session id of that run comes up again in this one.
    earlier_case = replace(case.playing(scenario.earlier_run), seed=case.seed + 1)
    earlier = Workspace(earlier_case, workspace.scratch, workspace.caller_path, workspace.project)
    earlier.covered_agents = workspace.covered_agents
    earlier.build(close_box)
    workspace.fence = earlier.fence
    observer = Observer(earlier, isolated, questions, None)
    history = observer.run()
    is_same_work = [task.id for task in scenario.earlier_task] == [task.id for task in scenario.task]
    # An act comes between two calls, and so may come after the last.
    was_through = bool(scenario.earlier_act) and history.every_task_has_succeeded
    workspace.earlier = EarlierRun(
        calls=len(history.work_calls),
        argv=history.work_calls[0].argv if is_same_work and history.work_calls else [],
        passed_on=[word for word in scenario.leaves_out for call in history.work_calls[:1] if reaches(word, call)],
        sessions=observer.router.sessions,
        was_killed=bool(scenario.earlier_run.acts) and not was_through,
        journal=texts_of(history.snapshots[-1]),
        token=earlier_record.token_in_journal(history),
        began_ms=earlier.began_ms,
        unplayed=[f"earlier_{name}" for name in history.script.unplayed],
    )
    workspace.take_over(earlier)
