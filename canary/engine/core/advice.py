"""What a person can do about a blocked task, in order."""

import shlex

from canary.engine.core.context import Context, command_for
from canary.engine.core.errors import NextAction
from canary.engine.core.events import Failure

_FIRST: dict[str | None, str] = {
    "launch-failed": "Check that the agent's command is installed, on PATH, and starts by hand.",
    "agent-killed": "Find what killed the agent; for SIGKILL, look for a lack of memory.",
    "stalled": "See whether the agent waits for an answer; if it is only slow, raise silence_s in runplan.toml.",
    "timeout": "Split the task, or add a longer --timeout to the command below.",
    "rate-limited": "Wait until the limit resets.",
    "auth-failed": "Log the agent in, or correct its API key.",
    "no-change": "Check that the agent may edit files, and that the task still needs doing.",
    "no-check-commands": "Give the task a verify command, or set meta.checks, or checks in runplan.toml.",
    "budget-exhausted": "Raise budget_usd in runplan.toml.",
}


def resume_action(runs_dir: str, run_id: str) -> NextAction:
    return NextAction("Go on from where the run stopped.", command_for(runs_dir, "resume", run_id))


def next_actions(context: Context, failure: Failure, branch: str | None) -> list[NextAction]:
    if failure.failure_class == "dependency-blocked":
        return []  # Nothing done to this task helps: it is queued again with the task that blocks it.
    if failure.failure_class == "interrupted":
        return [resume_action(context.runs_dir, context.run_id)]
    actions = []
    if failure.log_path:
        actions.append(NextAction("Read the log.", shlex.join(["tail", "-n", "60", failure.log_path])))
    if failure.phase == "prepare":
        actions.append(NextAction("Mend what git complains of."))
    elif first := _FIRST.get(failure.failure_class):
        actions.append(NextAction(first))
    if branch and failure.failure_class == "merge-conflict":
        actions.append(
            NextAction("Merge its work by hand, or have it redone as below.", shlex.join(["git", "merge", branch]))
        )
    retry = context.command("resume", context.run_id, "--retry", failure.task_id)
    return [*actions, NextAction("Run the task again once this run has ended.", retry)]
