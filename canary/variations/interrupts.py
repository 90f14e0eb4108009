"""An interrupt at each of a harness's steps, once some work has succeeded, and a second one after the first."""

from collections.abc import Iterator

from canary.findings.tried import Subject
from canary.history import History, Moment
from canary.spec import Step, Task
from canary.spec.scenario import Role, Tool
from canary.text.user_regex import argv_has
from canary.variations.roles import calls_by_role
from canary.variations.step import ProgramStep
from canary.variations.variation import SAY, Variation, name_of

_PROVES = ["finishes", "work-kept"]
# While it is on hold, we see that the harness has taken in the work before it.
_SECOND_TASK = Task("", steps=[SAY, Step(hold=True)])


def variations(survey: History, steps: list[ProgramStep]) -> Iterator[Variation]:
    twice = Task("", steps=[SAY, Step(hold=True, then=["ctrl-c", "ctrl-c"])])
    title, subjects = "Ctrl-C is pressed twice", [Subject("interrupt", "twice")]
    yield Variation(name_of("second interrupt"), title, subjects, _PROVES, task=twice, tasks_before=1)
    for step in steps:
        entry = step.failure
        calls = (call for call in survey.tool_calls if call.asked.program == entry.name)
        starts = [call.started for call in calls if argv_has(entry.argv or "", entry.name, call.asked.argv)]
        # The survey has no calls of a verify command. As a rule, one follows each piece of work.
        number = _first_after_second_task(survey, starts) if starts else 2
        is_real = not any(tool.name == entry.name and not tool.real for tool in survey.profile.tool) and not entry.file
        answer = Tool(entry.name, entry.argv, number, real=is_real, file=entry.file, then=["ctrl-c"])
        yield _at(step.name, step.is_default and not entry.optional, tool=[answer, *step.others])
    for name, of_role in calls_by_role(survey).items():
        number = _first_after_second_task(survey, [call.started for call in of_role])
        yield _at(name, True, role=[Role(name, call=number, then=["ctrl-c"])])


def _first_after_second_task(survey: History, starts: list[Moment]) -> int:
    """Its number among the step's calls. With none so late, that of the last."""
    second = survey.work_calls[1:2]
    later = (number for number, start in enumerate(starts, 1) if second and start > second[0].started)
    return next(later, len(starts))


def _at(step: str, is_default: bool, role: list[Role] | None = None, tool: list[Tool] | None = None) -> Variation:
    title, subjects = f"Ctrl-C is pressed at `{step}`", [Subject("interrupt", step)]
    name = name_of("interrupt at", step)
    return Variation(name, title, subjects, _PROVES, is_default, _SECOND_TASK, 1, role or [], tool or [])
