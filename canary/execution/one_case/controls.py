"""The controls that a scenario asks to be compared with, and what is kept of a control or a twin."""

from msgspec.structs import replace

from canary.execution.bundles.size import with_only_short_transcripts
from canary.history import History
from canary.spec import Case, Failure, ScenarioFile, Step, Task

_LINES_KEPT = 1000  # From each end of the screen.
_KILLED = [Step(say="Working on it {{ note }}"), Step(hold=True, then=["sigkill"])]


def control_cases(case: Case) -> list[Case]:
    """The same case without the one thing whose effect a rule asks about, or with another in its place."""
    file = case.scenario.file
    if file.compare_with:
        return [case.playing(_failing_with(file, failure)) for failure in file.compare_with]
    if file.plan_footer:
        return [case.playing(replace(file, plan_footer=None))]
    if file.leaves_out:
        return [case.playing(replace(file, earlier_task=[], earlier_act=[]))]
    if case.profile.file.journal and _has_a_failure(file.earlier_run) and not _has_a_failure(file):
        return [case.playing(replace(file, earlier_task=list(map(_killed_if_it_fails, file.earlier_task))))]
    return []


def _killed_if_it_fails(task: Task) -> Task:
    return replace(task, steps=_KILLED, when=[]) if _has_a_failure(task) else task


def _has_a_failure(scripted: ScenarioFile | Task) -> bool:
    return any(step.is_failure for step in scripted.all_steps)


def _failing_with(file: ScenarioFile, failure: Failure) -> ScenarioFile:
    def swapped(steps: list[Step]) -> list[Step]:
        return [replace(step, fail=failure) if step.fail else step for step in steps]

    tasks = []
    for task in file.task:
        whens = [replace(when, steps=swapped(when.steps)) for when in task.when]
        tasks.append(replace(task, steps=task.steps and swapped(task.steps), when=whens))
    return replace(file, task=tasks)


def for_comparison(history: History) -> History:
    """Its calls, screen, transcripts and end. It is stored in the history of each case that is compared with it."""
    last = history.seen.last_snapshot
    assert last
    lines = last.lines
    if len(lines) > 2 * _LINES_KEPT:
        lines = lines[:_LINES_KEPT] + lines[-_LINES_KEPT:]
    seen = replace(history.seen, printed=[], last_snapshot=with_only_short_transcripts(replace(last, lines=lines)))
    return replace(
        history, holds=[], seen=seen, left=replace(history.left, plans=[]), twin=None, failing_twin=None, survey=None
    )
