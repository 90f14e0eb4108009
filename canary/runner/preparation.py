"""Brings a case's workspace to the state in which the harness is to find it."""

from collections.abc import Callable

from msgspec.structs import replace

from canary.runner.observer import Observer
from canary.runner.questions import Questions
from canary.runner.workspace.workspace import Workspace
from canary.spec import ScenarioFile


def prepare(workspace: Workspace, isolated: bool, questions: Questions, close_box: Callable[[Workspace], None]) -> None:
    """Afresh or, where the scenario has earlier tasks, as a run of those leaves it."""
    case, scenario = workspace.case, workspace.case.scenario.file
    if not scenario.earlier_task:
        workspace.build(close_box)
        return
    earlier_file = ScenarioFile(
        1, agents=scenario.agents, sentinel=False, task=scenario.earlier_task, remote=scenario.remote
    )
    # With another seed, no token and no session id of that run comes up again in this one.
    earlier_case = replace(case.playing(earlier_file), seed=case.seed + 1)
    earlier = Workspace(earlier_case, workspace.scratch, workspace.caller_path, workspace.project)
    earlier.covered_agents = workspace.covered_agents
    earlier.build(close_box)
    workspace.fence = earlier.fence
    observer = Observer(earlier, isolated, questions, None)
    observer.run()
    workspace.earlier_sessions = observer.router.sessions
    workspace.take_over(earlier)
