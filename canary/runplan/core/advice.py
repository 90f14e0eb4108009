"""What a person can do about a blocked task, in order."""

import shlex

from canary.runplan.core.context import Context, command_for
from canary.runplan.core.errors import NextAction
from canary.runplan.core.records.events import AttemptFailed, Failure, GateFail, GitFailed, SetupFailed, VerifyFailed
from canary.runplan.core.records.state import TaskState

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

_FIRST_FOR_OBSTACLE: dict[str | None, str] = {
    "checkout": "Commit or move your files that are in the way, and finish any merge or rebase of yours.",
    "ignored-file": "Move your files that are in the way. Git has no copy of them.",
    "lock": "Let the other git finish. If none is running, remove the lock file.",
    "disk-full": "Free some space on the disk.",
    "signer": "Unlock your signing key, so that `git commit` works without a question; or turn commit.gpgsign off.",
    "branch-moves": "Stop what keeps committing to the branch.",
    "other-repository": "Land this work by hand: commit and push those files in their own repository first.",
    "repository": "Mend what git complains of.",
}


def resume_action(runs_dir: str, run_id: str) -> NextAction:
    return NextAction("Go on from where the run stopped.", command_for(runs_dir, "resume", run_id))


def what_the_checkout_lacks(context: Context, state: TaskState) -> str | None:
    """A reason why a verify command may fail here, and pass in the user's checkout."""
    work = state.committed
    if work and work.empty_submodules:
        empty = ", ".join(work.empty_submodules)
        return f"the submodule {empty} is empty in the clone: run `git submodule update --init` in your checkout"
    if state.ignored:
        of_setup = "; what `setup` made lands only if `files_modify` names it" if context.settings.setup else ""
        return f"verify commands see only what is committed, and so not {state.ignored.files}{of_setup}"
    if work and work.lacked and not context.settings.setup:
        lacked = ", ".join(work.lacked)
        return (
            f"a clean checkout lacks your ignored {lacked}: if a verify command needs any, set `setup` in runplan.toml"
        )
    return None


def after_usage_limit(context: Context) -> list[NextAction]:
    return [NextAction(_FIRST["rate-limited"]), resume_action(context.runs_dir, context.run_id)]


def command_to_take_work(state: TaskState, failure: Failure | None) -> str:
    """It must not do what the landing refused to do."""
    obstacle = failure.obstacle if isinstance(failure, GitFailed) else None
    if obstacle == "rewritten":
        return shlex.join(["git", "cherry-pick", "--no-merges", f"{state.base_commit}..{state.branch}"])
    if obstacle == "ignored-file":  # A merge would replace it, even with --no-overwrite-ignore.
        patch = shlex.join(["git", "diff-tree", "--patch", "--binary", state.base_commit or "", state.branch or ""])
        return f"{patch} | git apply --index"
    return shlex.join(["git", "merge", state.branch or ""])


def next_actions(context: Context, state: TaskState, failure: Failure) -> list[NextAction]:
    if failure.failure_class == "dependency-blocked":
        return []  # Nothing done to this task helps: it is queued again with the task that blocks it.
    if failure.failure_class == "interrupted":
        return [resume_action(context.runs_dir, context.run_id)]
    actions = []
    if failure.log_path:
        actions.append(NextAction("Read the log.", shlex.join(["tail", "-n", "60", failure.log_path])))
    if first := _first_step(failure):
        actions.append(NextAction(first))
    if state.branch and failure.failure_class == "merge-conflict":
        actions.append(NextAction("Take its work by hand, or go on as below.", command_to_take_work(state, failure)))
    retry = context.command("resume", context.run_id, "--retry", failure.task_id)
    if state.retry_from:
        return [*actions, NextAction("Once this run has ended, land the work. It is not done again.", retry)]
    if failure.failure_class == "merge-conflict":
        how = "Once this run has ended, have your merge verified; or without one, have an agent do the task afresh."
        return [*actions, NextAction(how, retry)]
    return [*actions, NextAction("Have an agent do the task afresh, once this run has ended.", retry)]


def _first_step(failure: Failure) -> str | None:
    if isinstance(failure, AttemptFailed) and failure.transient:
        return "Wait until the provider's trouble has passed. To wait longer for it, add to backoff_s in runplan.toml."
    if isinstance(failure, GitFailed):
        return _FIRST_FOR_OBSTACLE.get(failure.obstacle)
    if isinstance(failure, SetupFailed | VerifyFailed | GateFail) and failure.hint:
        return f"Note that {failure.hint}."
    if failure.phase == "setup" and failure.failure_class == "launch-failed":
        return "Mend `setup` in runplan.toml."
    return _FIRST.get(failure.failure_class)
