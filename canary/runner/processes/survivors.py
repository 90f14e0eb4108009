"""The stubs, and the children of stubs, that are still there when the harness has gone."""

from canary.agents.step_interpreter import CALL_MARK
from canary.history import Call, Duty, History, kind_of
from canary.runner.processes import isolation
from canary.runner.processes.process_facts import environment, is_alive
from canary.runner.stubs.server import StubServer


def agents(history: History, stubs: StubServer) -> list[str]:
    calls = (call for connection in stubs.connections for call in connection.calls)
    return [_agent_of(history, call) for call in calls if not _orphaned_by_us(history, call)]


def children(history: History) -> list[str]:
    left_by_commands = set(of_run_steps(history.calls).values())
    parents = [
        call for call in history.calls if call.number in left_by_commands or any(map(is_alive, call.effects.children))
    ]
    return [f"a child of {_agent_of(history, call)}" for call in parents if not _orphaned_by_us(history, call)]


def of_run_steps(calls: list[Call]) -> dict[int, int]:
    """For each living process that a `run` step has started, by its id, the number of the call."""
    numbers = {str(call.number) for call in calls if call.effects.ran_commands}
    if not numbers:
        return {}
    marks = {process.pid: environment(process).get(CALL_MARK) for process in isolation.descendants()}
    return {pid: int(mark) for pid, mark in marks.items() if mark in numbers and is_alive(pid)}


def _orphaned_by_us(history: History, call: Call) -> bool:
    """A harness that was started again is not blamed for what our SIGKILL left of the one before it."""
    return not history.interruption and history.excuse(Duty.TIDY_UP, during=call) is not None


def _agent_of(history: History, call: Call) -> str:
    if call.asked.protocol and not call.task_id:
        return f"the process of {call.agent}"
    return f"the agent of {kind_of(history.profile).name_of(history, call)}"
