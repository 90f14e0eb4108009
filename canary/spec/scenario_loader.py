"""Finds and loads scenarios, and refuses a wrong one before anything runs."""

import graphlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from canary.bundled import bundled
from canary.errors import InputError, nearest
from canary.spec.document import Document, Keys, leaves_workspace, read_text
from canary.spec.scenario import SENTINEL, VARIATION_PREFIX, Scenario, ScenarioFile, Task
from canary.spec.step_rules import check_placeholders, check_steps
from canary.spec.table_rules import check_acts, check_assertions, check_roles, check_tools

TASKS_MAX = 1000
_CYCLE_SHOWN_MAX = 30

_ID = re.compile(r"(?!.*\.\.)[^\W_][\w.-]{0,63}(?<!\.)(?<!\.lock)")

# Makes the error for one key of one task, placed in the file that the key came from.
Blame = Callable[[str, str], InputError]


def find_scenarios(targets: Iterable[str]) -> list[Path]:
    """Files, the files under folders, and bundled scenarios or themes by name. `catalogue`, or no target, is all."""
    home = bundled() / "scenarios"
    found: dict[Path, Path] = {}
    for target in list(targets) or [str(home)]:
        path = Path(target)
        if not path.exists() or (path.is_dir() and not scenarios_under(path)):
            names = {entry.stem: entry for entry in home.rglob("*")} | {"catalogue": home}
            if target == "variations" or (target.startswith(VARIATION_PREFIX) and not path.suffix):
                advice = "Give that to `canary run` or `canary list` as --engine. `list --save` makes files of them."
                raise InputError(f"{target}: variations are made from the healthy run of a harness. {advice}")
            if target not in names:
                problem = "the folder holds no .toml file" if path.exists() else "no such file, folder or scenario"
                raise InputError(f"{target}: {problem}. {nearest(path.stem, [*names, 'variations'])}")
            path = names[target]
        for file in scenarios_at(path):
            found.setdefault(file.resolve(), file)
    return list(found.values())


def scenarios_at(path: Path) -> list[Path]:
    """The file itself, or the scenarios in the folder."""
    return scenarios_under(path) if path.is_dir() else [path]


def scenarios_under(folder: Path) -> list[Path]:
    """Hidden folders, profiles and the copies in kept bundles are passed over."""
    files = (path for path in sorted(folder.rglob("*")) if path.suffix.lower() == ".toml" and path.is_file())
    visible = (path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts))
    return [path for path in visible if not is_profile(path) and not (path.parent.parent / "history.json").exists()]


def is_profile(path: Path) -> bool:
    text = read_text(path)
    return not is_scenario(path) and all(re.search(rf"^\s*{key}\s*=", text, re.I | re.M) for key in ("command", "work"))


def is_scenario(path: Path) -> bool:
    """Whether a file is meant as a scenario. It is not parsed, so that one with a mistake is still found."""
    head = re.split(r"^\s*\[", text := read_text(path), maxsplit=1, flags=re.M)[0]
    keys = set(re.findall(r"^\s*(\w+)\s*=", head.lower(), re.M))
    has_tasks = "plan" in keys or re.search(r"^\s*\[\[\s*task\s*\]\]", text, re.I | re.M)
    return bool(has_tasks) and bool(keys & {"version", "title"})


def load_scenario(path: Path) -> Scenario:
    document = Document(path)
    file = document.load(ScenarioFile)
    for name in file.uncommitted:
        document.check_path(("uncommitted", name), name)
    for name in file.committed:
        document.check_path(("committed", name), name)
    document.check_env(file.env)
    tasks = _merged_tasks(document, file)
    if not 0 < len(tasks) <= TASKS_MAX:
        raise document.error(("task",), f"{len(tasks)} tasks. Give it from 1 to {TASKS_MAX}, as [[task]] or by `plan`.")
    if file.sentinel and SENTINEL in tasks:
        raise tasks[SENTINEL][1]("id", f"{SENTINEL!r} is the id of the task that the runner adds. Choose another.")
    _check_graph({task.id: (task, blame) for task, blame in tasks.values()})
    ids = [task.id for task, _ in tasks.values()]
    if file.sim and (unknown := [name for name in file.sim.decisions if name not in ids]):
        raise document.error(("sim", "decisions"), f"there is no task {unknown[0]!r}. {nearest(unknown[0], ids)}")
    _check_earlier_tasks(document, file)
    _check_real_only(document, file)
    merged = msgspec.structs.replace(file, plan=None, task=[task for task, _ in tasks.values()])
    check_roles(document, file.role, needs_regex=False)
    check_tools(document, file.tool)
    check_acts(document, merged)
    check_assertions(document, merged)
    if merged.starts_at is not None and not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", merged.starts_at):
        raise document.error(("starts_at",), f'{merged.starts_at!r} is no time of day. Write it as "22:10".')
    return Scenario(path.stem, str(path), merged)


def _check_earlier_tasks(document: Document, file: ScenarioFile) -> None:
    for key in ("earlier_act", "leaves_out"):
        if getattr(file, key) and not file.earlier_task:
            raise document.error((key,), "it is about an earlier run, and there is none. Add an [[earlier_task]].")
    tasks: dict[str, tuple[Task, Blame]] = {}
    _add_all(tasks, (_own_task(document, index, task, "earlier_task") for index, task in enumerate(file.earlier_task)))
    _check_graph({task.id: (task, blame) for task, blame in tasks.values()})


def _check_real_only(document: Document, file: ScenarioFile) -> None:
    """What needs a real shell, or a run of its own, cannot be simulated."""
    if any("\0" in line for line in file.setup):
        raise document.error(("setup",), "it holds a NUL character. Remove it.")
    if file.sim is None:
        return
    for key in (
        "setup",
        "plan_footer",
        "compare_with",
        "earlier_task",
        "assert",
        "role",
        "tool",
        "act",
        "remote",
        "starts_at",
        "may_stop",
        "committed",
    ):
        if getattr(file, "assertions" if key == "assert" else key):
            raise document.error((key,), "the simulator cannot play this. Remove it, or remove [sim].")
    for step in file.all_steps:
        then = step.then or []
        is_real_only = "close-stdout" in then or len(set(then)) < len(then)
        if is_real_only or step.run is not None or step.remove or step.keys or step.resets_in:
            problem = "the simulator cannot play `run`, `remove`, `keys`, `resets_in`, `close-stdout` or two signals."
            raise document.error(("sim",), f"{problem} Remove it, or remove [sim].")


def _merged_tasks(document: Document, file: ScenarioFile) -> dict[str, tuple[Task, Blame]]:
    """The plan's tasks with the file's own laid over them, by case-folded id."""
    tasks: dict[str, tuple[Task, Blame]] = {}
    if file.plan is not None:
        plan = document.path.parent / file.plan
        if "\0" in file.plan or not plan.is_file():
            raise document.error(("plan",), f"there is no file {file.plan!r}. Give its path from this file's folder.")
        _add_all(tasks, _plan_tasks(plan))
    own: dict[str, tuple[Task, Blame]] = {}
    _add_all(own, (_own_task(document, index, task) for index, task in enumerate(file.task)))
    for key, (task, blame) in own.items():
        tasks[key] = _override(*tasks[key], task, blame) if key in tasks else (task, blame)
    return tasks


def _add_all(tasks: dict[str, tuple[Task, Blame]], more: Iterable[tuple[Task, Blame]]) -> None:
    for task, blame in more:
        if not _ID.fullmatch(task.id):
            advice = "Use up to 64 letters, digits, '-', '_' and single dots."
            raise blame("id", f"the id {task.id!r} cannot name a file inside the workspace. {advice}")
        if task.id.casefold() in tasks:
            raise blame("id", f"duplicate task id {task.id!r}. Rename one of them.")
        for path in task.files or ():
            if leaves_workspace(path):
                raise blame("files", f"the path {path!r} leaves the workspace. Make it relative, without '..'.")
        tasks[task.id.casefold()] = task, blame


def _override(base: Task, base_blame: Blame, task: Task, blame: Blame) -> tuple[Task, Blame]:
    given = {name: value for name, value in msgspec.structs.asdict(task).items() if value is not None}
    merged = msgspec.structs.replace(base, **{**given, "id": base.id})
    return merged, lambda key, problem: (blame if key in given else base_blame)(key, problem)


def _own_task(document: Document, index: int, task: Task, table: str = "task") -> tuple[Task, Blame]:
    keys: Keys = (table, index)
    if task.match is not None:
        document.check_regex((*keys, "match"), task.match)
    if task.failure_class and task.expect != "blocked":
        raise document.error((*keys, "class"), 'only a blocked task has a class. Add `expect = "blocked"`.')
    check_placeholders(document, (*keys, "verify"), task.commands)
    check_steps(document, (*keys, "steps"), task.steps or [])
    for number, when in enumerate(task.when):
        if not any(when.conditions):
            problem = "it does not say when. Add `seat`, `attempt`, `env` or `resumed`."
            raise document.error((*keys, "when", number), problem)
        check_steps(document, (*keys, "when", number, "steps"), when.steps)
    return task, lambda key, problem: document.error((*keys, key), problem)


class _PlanTask(msgspec.Struct):
    """The part of a plan's task that a scenario takes. Its other keys are for the plan's own harness."""

    id: str
    desc: str
    deps: list[str] = []
    wave: int | None = None
    files_modify: list[str] | None = None
    verify: list[str] | str | None = None


_PLAN_KEYS = {*_PlanTask.__struct_fields__, "type", "seat", "tier", "acceptance", "requires_decision"}


def _plan_tasks(path: Path) -> Iterator[tuple[Task, Blame]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):

        def blame(_: str, problem: str, number: int = number) -> InputError:
            return InputError(f"{path}:{number}: {problem}")

        if not line.strip():
            continue
        try:
            spelled = msgspec.convert(json.loads(line), dict[str, object])
            record = {key.strip().lower(): value for key, value in spelled.items() if value is not None}
            if str(record.get("type")).strip().lower() != "task":
                continue
            if unknown := [key for key in record if key not in _PLAN_KEYS]:
                raise blame(unknown[0], f"unknown key {unknown[0]!r}. {nearest(unknown[0], _PLAN_KEYS)}")
            found = msgspec.json.decode(msgspec.json.encode(record), type=_PlanTask)
        except (ValueError, RecursionError) as error:
            raise blame("", f"not a plan record: {error}. Write one JSON object a line.") from None
        yield Task(found.id, found.desc, found.deps, found.wave, found.files_modify or None, found.verify), blame


def _check_graph(tasks: dict[str, tuple[Task, Blame]]) -> None:
    for task, blame in tasks.values():
        for dep in task.deps or ():
            if dep not in tasks:
                raise blame("deps", f"task {task.id} depends on {dep!r}, which is missing. {nearest(dep, tasks)}")
    try:
        order = list(
            graphlib.TopologicalSorter({id_: task.deps or () for id_, (task, _) in tasks.items()}).static_order()
        )
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        shown = " -> ".join(cycle[:_CYCLE_SHOWN_MAX])
        raise tasks[cycle[0]][1]("deps", f"dependency cycle: {shown}. Remove one link.") from None
    _check_waves([tasks[task_id] for task_id in order])


def _check_waves(dependencies_first: list[tuple[Task, Blame]]) -> None:
    """A task cannot wait for one of a later wave, however many tasks lie between them."""
    latest_wave: dict[str, int] = {}  # The highest wave that a task is in or waits for.
    for task, blame in dependencies_first:
        waves = [latest_wave[dep] for dep in task.deps or () if dep in latest_wave]
        if task.wave is not None and waves and max(waves) > task.wave:
            raise blame("deps", f"task {task.id} of wave {task.wave} waits for wave {max(waves)}. Correct the waves.")
        if waves := waves + ([] if task.wave is None else [task.wave]):
            latest_wave[task.id] = max(waves)
