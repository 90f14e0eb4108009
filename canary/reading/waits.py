"""Finds the wait that a harness has announced since its last call."""

from canary.history import History, Line
from canary.reading.agent_text import AgentText
from canary.reading.wording import announced_wait_s

_LAST_LINES_READ = 60


def announced_wait(history: History, screen: list[Line]) -> tuple[float, str] | None:
    """The longest, in seconds, and its line."""
    ends = [moment for call in history.task_calls if (moment := call.answered or call.ended)]
    if not ends:
        return None
    agent_text = AgentText(history.calls, history.profile.agent.says_done)
    lines = [line.text for line in screen[-_LAST_LINES_READ:] if line.at > max(ends)]
    waits = [(seconds, text) for text in lines if (seconds := announced_wait_s(agent_text.own_part(text), text))]
    return max(waits, default=None)
