"""What a profile has the stub do once its work is written: tick the plan, commit, and run a command."""

import sys
from collections.abc import Callable

from canary.agents.ops import RunCommand
from canary.agents.task_scripts import TaskScript
from canary.model.profile import Agent

# It ticks the entry on the line that has its task's mark. In a loop, or where there is none, it ticks the first.
_TICK = """
import re, sys
file, is_open, done, mark = sys.argv[1:]
text = open(file, encoding="utf-8", newline="").read()
line = mark and re.search(rf"^.*{mark}(?!\\d).*", text, re.MULTILINE)
pattern = re.compile(is_open, re.MULTILINE)
if entry := line and pattern.search(text, *line.span()) or pattern.search(text):
    open(file, "w", encoding="utf-8", newline="").write(text[: entry.start()] + done + text[entry.end() :])
"""


def commands(agent: Agent, script: TaskScript, render: Callable[[str], str], is_loop: bool) -> list[RunCommand]:
    """A real agent goes on if the plan has gone or git refuses, so only the user's own command must succeed."""
    found = []
    if ticks := agent.ticks:
        mark = "" if is_loop else f"canary-task-{script.number}"
        argv = [sys.executable, "-ISc", _TICK, render(ticks.file), ticks.open, ticks.done, mark]
        found.append(RunCommand(argv, may_fail=True))
    if agent.commits:
        line = 'git add -A && git commit -q --allow-empty -m "Finish $0"'
        found.append(RunCommand(["sh", "-c", line, script.id], may_fail=True))
    if agent.after_success:
        found.append(RunCommand([render(word) for word in agent.after_success]))
    return found
