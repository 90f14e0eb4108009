"""The keys of a user's scenario that can have no effect with this profile. Each gets a note in the report."""

from collections.abc import Iterator
from typing import get_args

from canary.history import History, TaskFacts, kind_of
from canary.spec import Case, ProfileFile, Task
from canary.spec.scenario import Act


def notes_on_idle_keys(case: Case, history: History) -> list[str]:
    """Our own scenarios are written for any harness, so in them such keys are no surprise."""
    if case.scenario.is_bundled or case.scenario.is_variation:
        return []
    reasons = dict.fromkeys(_idle_keys(case, history))
    return [f"In {case.scenario.name}, {key} has no effect: {why}." for key, why in reasons]


def _idle_keys(case: Case, history: History) -> Iterator[tuple[str, str]]:
    scenario, profile = case.scenario.file, case.profile.file
    if scenario.spare_calls and not profile.passes_calls:
        yield "`spare_calls`", "the profile does not pass `calls` on"
    if scenario.idle_seconds and profile.stall_args is None:
        yield "`idle_seconds`", "the profile has no stall_args"
    if scenario.checks and not profile.passes("checks"):
        yield "`checks`", "the profile does not pass them on"
    if any(step.then for step in scenario.all_steps) and not history.did(*get_args(Act)):
        yield "`then`", "no hold that has it was reached, or lasted until its end"
    for task, facts in zip(scenario.task, history.tasks, strict=False):
        yield from _not_passed_on(task, facts, profile)
        yield from _never_chosen(task, profile, is_last=facts is history.tasks[-1])
        succeeded = any(call.task_id == task.id and call.outcome == "success" for call in history.calls)
        if task.stated == "blocked" and not kind_of(profile).knows_tasks and succeeded:
            yield f"`expect` of {task.id}", "a loop judges only calls, and its agent ended normally. Use [[assert]]"
        elif task.stated == "blocked" and facts.untold and succeeded:
            yield f"`expect` of {task.id}", "the harness was not told what would block it. Use [[assert]]"


def _not_passed_on(task: Task, facts: TaskFacts, profile: ProfileFile) -> Iterator[tuple[str, str]]:
    why = "the profile does not pass it on"
    if task.deps and not facts.deps:
        yield "`deps`", why
    if task.commands and not facts.verify:
        yield "`verify`", why
    if task.wave is not None and not profile.passes("wave"):
        yield "`wave`", why
    if task.desc and not profile.passes_prompts:
        yield "`desc`", "no template of the profile has a task's `prompt`"
    reads_a_class = "<failureClass>" in (profile.terminal.block or "") or (profile.api and profile.api.failure_class)
    if task.failure_class and not reads_a_class:
        yield "`class`", "neither terminal.block nor [api] of the profile reads a class"


def _never_chosen(task: Task, profile: ProfileFile, is_last: bool) -> Iterator[tuple[str, str]]:
    for when in task.when:
        if when.seat not in (None, "coder") and profile.agent.seat_env is None:
            yield f"`seat = {when.seat!r}`", "the profile has no agent.seat_env. Use a [[role]]"
        if (when.attempt or 1) > 1 and not kind_of(profile).knows_tasks and not (is_last or task.match):
            yield f"`attempt = {when.attempt}` of {task.id}", "a loop's next call plays the next task"
