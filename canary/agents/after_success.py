"""What a profile has the stub do once its work is written: tick the plan, commit, and run a command."""

import sys
from collections.abc import Callable

from canary.agents.ops import RunCommand
from canary.agents.task_scripts import TaskScript
from canary.spec.profile import Agent
from canary.text.tokens import TAG_PREFIX, task_tag

# A task's entry reaches from the line that has its tag to the line that has another's. In a loop, or where the tag is
# not found, the first open entry is ticked.
_TICK = """
import re, sys
file, is_open, done, tag, any_tag = sys.argv[1:]
text = open(file, encoding="utf-8", newline="").read()
own = tag and re.search(rf"^.*{tag}(?!\\d).*(?:\\n(?!.*(?!{tag}(?!\\d)){any_tag}).*)*", text, re.MULTILINE)
if entry := re.compile(is_open, re.MULTILINE).search(text, *(own.span() if own else ())):
    open(file, "w", encoding="utf-8", newline="").write(text[: entry.start()] + done + text[entry.end() :])
"""


def commands(agent: Agent, script: TaskScript, render: Callable[[str], str], by_tag: bool) -> list[RunCommand]:
    """A real agent goes on if the plan has gone or git refuses, so only the user's own command must succeed."""
    found = []
    if ticks := agent.ticks:
        tag = task_tag(script.number) if by_tag else ""  # With none, it ticks the first open box.
        argv = [sys.executable, "-ISc", _TICK, render(ticks.file), ticks.open, ticks.done, tag, TAG_PREFIX]
        found.append(RunCommand(argv, may_fail=True))
    if agent.commits:
        found.append(commit_all(f"Finish {script.id}", "--allow-empty"))
    if agent.after_success:
        found.append(RunCommand([render(word) for word in agent.after_success]))
    return found


def commit_all(message: str, *options: str) -> RunCommand:
    line = 'git add -A && git commit -q --no-verify -m "$0" "$@"'
    return RunCommand(["sh", "-c", line, message, *options], may_fail=True, is_ours=True)
