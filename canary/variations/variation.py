"""A variation, the survey that it varies, and the scenario that one or more variations make."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from canary.findings.tried import Subject
from canary.spec import ProfileFile, Scenario, ScenarioFile, Step, Task
from canary.spec.scenario import VARIATION_PREFIX, Role, Tool, Trigger
from canary.spec.version import VERSION

TRACKED_FILE = "canary-notes.txt"  # A file of the project's own might be one that its checks need.
_COMMITTED = {TRACKED_FILE: "The user's notes\n"}
TASK_IDS = ("amber", "birch", "cedar", "dune")  # No harness has these among its own words.
EDIT = Step(write=TRACKED_FILE, text="The user's notes\nAn agent has added this line.\n")
SAY = Step(say="Worked on the lexer {{ note }}")

_USUAL_FIRST_TASK = Task(TASK_IDS[0], files=[f"{TASK_IDS[0]}.txt", TRACKED_FILE], steps=[EDIT, SAY])
# As many tasks as the survey has, so that a run of them makes as many calls.
_OTHER_WORK = [Task("old-parser"), Task("old-docs", deps=["old-parser"])]


class EarlierRun(Struct, frozen=True):
    """One that came before, in the same folder."""

    last_steps: list[Step] = []  # With these it is of the same work, whose last task it did not get through.
    act: Trigger | None = None  # With this it is of other work.


INTERRUPTED = EarlierRun([SAY, Step(hold=True, then=["sigint"])])


class Variation(Struct, frozen=True):
    """What it changes about the survey. The keys that a scenario has too mean the same."""

    name: str
    title: str
    subjects: list[Subject]
    proves: list[str]
    is_default: bool = True  # Otherwise it is left to `explore` and `nightly`, unless it is named.
    task: Task | None = None  # In place of a healthy one. Its id does not count.
    tasks_before: int = 0
    role: list[Role] = []
    tool: list[Tool] = []
    setup: list[str] = []
    may_stop: bool = False
    leaves_out: list[str] = []
    earlier_run: EarlierRun | None = None

    @property
    def scenario(self) -> Scenario:
        return Scenario(self.name, self.name, scenario_of([self]))

    @property
    def acts(self) -> bool:
        return bool(scenario_of([self]).acts)

    @property
    def changes_tracked_file(self) -> bool:
        return any(TRACKED_FILE in (step.write, step.remove) for step in (self.task.all_steps if self.task else ()))


class Variations(Struct, frozen=True):
    all: list[Variation] = []
    not_varied: list[str] = []  # What the survey showed, and for which there is none.


def name_of(*words: str) -> str:
    return VARIATION_PREFIX + "-".join(re.findall(r"[^\W_]+", " ".join(words).lower()))


def watching_git(profile: ProfileFile) -> list[Tool]:
    """With this entry, the history has each git command. The profile's own entries for git do as well."""
    return [] if any(tool.name == "git" for tool in profile.tool) else [Tool("git", real=True)]


def survey_of(profile: ProfileFile) -> Scenario:
    """One task, which adds a file and changes one, and the sentinel."""
    return Scenario(
        "survey",
        "survey",
        ScenarioFile(VERSION, committed=_COMMITTED, task=[_USUAL_FIRST_TASK], tool=watching_git(profile)),
    )


def scenario_of(variations: Sequence[Variation]) -> ScenarioFile:
    """No two may have a task in the same place."""
    tasks = _tasks_of(variations)
    tools = [tool for variation in variations for tool in variation.tool]
    # An entry that lets the real program answer all other calls must stand behind those.
    catch_alls = {tool.name: tool for tool in tools if tool == Tool(tool.name, real=True)}
    file = ScenarioFile(
        VERSION,
        title="; and ".join(variation.title for variation in variations),
        tags=[] if all(variation.is_default for variation in variations) else ["nightly"],
        proves=list(dict.fromkeys(check for variation in variations for check in variation.proves)),
        committed=_COMMITTED,
        task=tasks,
        role=[role for variation in variations for role in variation.role],
        tool=[*(tool for tool in tools if tool != catch_alls.get(tool.name)), *catch_alls.values()],
        setup=[line for variation in variations for line in variation.setup],
        may_stop=any(variation.may_stop for variation in variations),
        leaves_out=[word for variation in variations for word in variation.leaves_out],
    )
    earlier = next((variation.earlier_run for variation in variations if variation.earlier_run), None)
    if earlier and earlier.act:
        return replace(file, earlier_task=_OTHER_WORK, earlier_act=[earlier.act])
    return _run_again(file, earlier.last_steps) if earlier else file


def _tasks_of(variations: Sequence[Variation]) -> list[Task]:
    varied = {variation.tasks_before: variation.task for variation in variations if variation.task}
    if not any(variation.changes_tracked_file for variation in variations):
        varied.setdefault(0, _USUAL_FIRST_TASK)
    count = 1 + max(variation.tasks_before for variation in variations)
    return [replace(varied.get(place, Task("")), id=TASK_IDS[place]) for place in range(count)]


def _run_again(file: ScenarioFile, last_steps: list[Step]) -> ScenarioFile:
    """A harness may go on where it was, and so never get to a sentinel."""
    last = Task(TASK_IDS[len(file.task)], deps=[file.task[-1].id])
    earlier, tasks = [*file.task, replace(last, steps=last_steps)], [*file.task, last]
    # One that resumes may count the earlier calls towards its limit.
    spare_calls = len(tasks) if file.leaves_out else 0
    return replace(file, sentinel=False, earlier_task=earlier, task=tasks, spare_calls=spare_calls)
