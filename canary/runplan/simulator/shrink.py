"""Makes a failing scenario as small as it can be while it fails in the same way.

Every candidate is strictly smaller, so the search ends; and still true to its expectations, so that what fails is
the harness and never the scenario.
"""

from collections.abc import Callable, Iterator
from typing import TypeVar

from msgspec.structs import replace

from canary.spec import ScenarioFile, Sim, Step, Task
from canary.spec.scenario import Tool
from canary.spec.virtual import ScriptedAnswer

T = TypeVar("T")

_INCIDENTAL = ("say", "sleep", "notice", "child", "tool", "hex")


def shrink(file: ScenarioFile, still_fails: Callable[[ScenarioFile], bool], tries_max: int) -> ScenarioFile:
    tried: list[ScenarioFile] = []
    candidates = simpler_than(file)
    while len(tried) < tries_max and (candidate := next(candidates, None)):
        if candidate not in tried:
            tried.append(candidate)
            if still_fails(candidate):
                file, candidates = candidate, simpler_than(candidate)
    return file


def simpler_than(file: ScenarioFile) -> Iterator[ScenarioFile]:
    """The biggest cuts first."""
    if len(file.task) > 2:  # With two, keeping one is the same as dropping one, which comes next.
        yield from (_keeping(file, [task]) for task in file.task)
    if len(file.task) > 1:
        yield from (_keeping(file, tasks) for tasks in _one_less(file.task))
    if file.sentinel:
        yield replace(file, sentinel=False)
    yield from _with_fewer_variations(file)
    if file.sim:
        yield from (replace(file, sim=sim) for sim in _simpler_sims(file.sim))
    for index, task in enumerate(file.task):
        for simpler in _simpler_tasks(task):
            yield replace(file, task=[*file.task[:index], simpler, *file.task[index + 1 :]])
    yield from _without_unused_settings(file)
    yield from _without_requirements(file)


def _with_fewer_variations(file: ScenarioFile) -> Iterator[ScenarioFile]:
    """A tool that answers as usual stays, since the others of its name rest on it."""
    if file.earlier_task:
        yield replace(file, earlier_task=[], earlier_act=[], leaves_out=[])
    yield from (replace(file, role=roles) for roles in _one_less(file.role))
    yield from (replace(file, setup=lines) for lines in _one_less(file.setup))
    for tool in file.tool:
        if tool.fails or tool.then:
            others = [other for other in file.tool if other is not tool]
            yield replace(file, tool=[*others, Tool(tool.name, file=tool.file)] if tool.file else others)


def _one_less(items: list[T]) -> Iterator[list[T]]:
    return (items[:index] + items[index + 1 :] for index in reversed(range(len(items))))


def _keeping(file: ScenarioFile, tasks: list[Task]) -> ScenarioFile:
    ids = {task.id for task in tasks}
    sim = file.sim and replace(
        file.sim,
        decisions=[name for name in file.sim.decisions if name in ids],
        troubles={name: trouble for name, trouble in file.sim.troubles.items() if name in ids},
    )
    tasks = [replace(task, deps=[dep for dep in task.deps or () if dep in ids] or None) for task in tasks]
    return replace(file, task=tasks, sim=sim)


def _simpler_sims(sim: Sim) -> Iterator[Sim]:
    plain = Sim()
    for name in Sim.__struct_fields__:
        if (value := getattr(sim, name)) != getattr(plain, name):
            yield replace(sim, **{name: getattr(plain, name)})
            if isinstance(value, list) and name != "ladder" and len(value) > 1:
                yield from (replace(sim, **{name: rest}) for rest in _one_less(value))
    for index, stop in enumerate(sim.stops):
        for simpler in (replace(stop, nth=1), replace(stop, nth=max(1, stop.nth - 1)), replace(stop, then="resume")):
            if simpler != stop:
                yield replace(sim, stops=[*sim.stops[:index], simpler, *sim.stops[index + 1 :]])
    for index, answer in enumerate(sim.answers):
        for plainer in (ScriptedAnswer("approve", answer.after_s), ScriptedAnswer(answer.says)):
            if plainer != answer:
                yield replace(sim, answers=[*sim.answers[:index], plainer, *sim.answers[index + 1 :]])


def _simpler_tasks(task: Task) -> Iterator[Task]:
    if (healthy := Task(task.id, deps=task.deps, wave=task.wave)) != task:
        yield healthy
    yield from (replace(task, deps=deps or None) for deps in _one_less(task.deps or []))
    if task.wave is not None:
        yield replace(task, wave=None)
    for index, when in enumerate(task.when):
        others = task.when[:index], task.when[index + 1 :]
        if task.expect == "done" or when.seat is None:  # Otherwise it may be what blocks the task.
            yield replace(task, when=[*others[0], *others[1]])
        for steps in _simpler_steps(when.steps):
            yield replace(task, when=[*others[0], replace(when, steps=steps), *others[1]], failure_class=None)
    # The class goes with a step: an agent that said something before it exited did not fail to launch.
    yield from (replace(task, steps=steps, failure_class=None) for steps in _simpler_steps(task.steps or []))


def _simpler_steps(steps: list[Step]) -> Iterator[list[Step]]:
    for index, step in enumerate(steps):
        if step.actions[0] in _INCIDENTAL and len(steps) > 1:
            yield steps[:index] + steps[index + 1 :]
        if step.times or step.split:
            yield [*steps[:index], replace(step, times=None, split=None), *steps[index + 1 :]]


def _without_unused_settings(file: ScenarioFile) -> Iterator[ScenarioFile]:
    """A setting may go once no step is left whose outcome depends on it."""
    steps = [step for task in file.task for step in task.all_steps]
    hangs = any(step.hang for step in steps)
    if (file.seconds or file.idle_seconds) and not hangs:
        yield replace(file, seconds=None, idle_seconds=None)
    written = [step.write for step in steps if step.write]
    if file.checks and not any(path in command for path in written for command in file.checks):
        yield replace(file, checks=[])
    paths = {path for task in file.task for path in task.paths}
    if file.uncommitted and paths.isdisjoint(file.uncommitted):
        yield replace(file, uncommitted={})
    if file.mcp and not any(step.server for step in steps):
        yield replace(file, mcp={})


def _without_requirements(file: ScenarioFile) -> Iterator[ScenarioFile]:
    """A scenario that asks for no particular agent or feature runs on more harnesses."""
    if file.agents == ["codex"]:
        yield replace(file, agents=[])
    if file.needs and all(task.expect == "done" for task in file.task):
        yield replace(file, needs=[])
