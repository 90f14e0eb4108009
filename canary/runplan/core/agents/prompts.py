"""What an agent is asked, in each seat."""

from canary.runplan.core.inputs.plan import Plan, Task, listed
from canary.runplan.core.records.state import TaskState

# No line of a prompt is itself a marker, so an agent that echoes its prompt is not taken for done.
_HOW_TO_END = "End your reply with one line: `STATUS: done` if {good}, or `STATUS: failed <why>` if not."


def coder_prompt(plan: Plan, task: Task, state: TaskState) -> str:
    parts = _brief(plan, task)
    if failure := state.failure:
        parts.append(f"# The last attempt failed\n{failure.failure_class} in {failure.phase}: {failure.cause}")
        if failure.output_tail:
            quoted = "\n".join(f"> {line}" for line in failure.output_tail.splitlines())
            parts.append(f"{'The end of its' if failure.output_tail_cut else 'Its'} output:\n{quoted}")
        parts.append("Its work is still in this folder. Mend the cause.")
    elif state.has_uncommitted_work:
        parts.append("An earlier attempt was cut short. What it did is still in this folder.")
    if state.ignored:
        parts.append(
            f"Verify commands run on a clean checkout, which lacks these uncommitted files: {state.ignored.files}. "
            "If one is a source file of yours that git ignores, add it with `git add -f`, or mend .gitignore. "
            "One that was here before the first attempt, and in no commit, cannot be added."
        )
    if left := [f"{one.commit} (left {one.place})" for one in state.left.values()]:
        parts.append(
            f"These commits of earlier attempts are not part of the work. Use what you need: {', '.join(left)}"
        )
    parts.append("Work in the current folder only. Your changes are committed for you.")
    return _finish(parts, "the task is complete")


def review_prompt(plan: Plan, task: Task, state: TaskState) -> str:
    parts = _brief(plan, task)
    parts.append(
        "# Your part\n"
        "Another agent has done this task, and its verify commands pass. Review the work; change nothing.\n"
        f"`git diff {state.base_commit} {state.commit}` shows it. These files changed:\n{state.files}"
    )
    return _finish(parts, "the work should land")


def _brief(plan: Plan, task: Task) -> list[str]:
    sections = {
        "The plan": plan.prose,
        "Files to change": task.files_modify,
        "Acceptance": listed(task.acceptance),
        "Commands that must pass": listed(task.verify),
    }
    parts = [f"# Task {task.id}\n{task.desc}"]
    return parts + [f"# {title}\n- " + "\n- ".join(entries) for title, entries in sections.items() if entries]


def _finish(parts: list[str], good: str) -> str:
    return "\n\n".join([*parts, _HOW_TO_END.format(good=good)]) + "\n"
