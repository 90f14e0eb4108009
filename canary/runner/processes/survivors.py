"""The stubs, and the children of stubs, that are still there when the harness has gone."""

from canary.history import Call, Duty, History
from canary.runner.processes.process_facts import is_alive
from canary.runner.stubs.server import StubServer


def agents(history: History, stubs: StubServer) -> list[str]:
    calls = (call for connection in stubs.connections for call in connection.calls)
    return [_agent_of(call) for call in calls if not _orphaned_by_us(history, call)]


def children(history: History) -> list[str]:
    parents = (call for call in history.calls if any(map(is_alive, call.effects.children)))
    return [f"a child of the agent of {call.task_id}" for call in parents if not _orphaned_by_us(history, call)]


def _orphaned_by_us(history: History, call: Call) -> bool:
    """A harness that was started again is not blamed for what our SIGKILL left of the one before it."""
    return not history.interruption and history.excuse(Duty.TIDY_UP, during=call) is not None


def _agent_of(call: Call) -> str:
    if call.asked.protocol and not call.task_id:
        return f"the process of {call.agent}"
    return f"the agent of {call.task_id or 'a side call'}"
