"""The plan: JSON Lines of `meta`, `task` and prose records, checked whole before anything runs."""

import difflib
import graphlib
import itertools
import json
import re
from typing import Any, Literal

import msgspec

from canary.runplan.core.errors import RunplanError, nearest
from canary.runplan.core.inputs.plan_formats import other_format
from canary.runplan.core.inputs.plan_prose import ProseRules
from canary.runplan.core.inputs.reading import convert, decode
from canary.runplan.core.inputs.settings import Preset
from canary.runplan.core.text import encodable

TASKS_MAX = 10_000

Node = str | int  # A task's id, or the barrier that stands for the end of a wave.

_ID = re.compile(r"[^\W_][\w.-]{0,63}")
_TYPO_SIMILARITY = 0.65  # One wrong letter in "task" or "meta" scores 0.75, and two score 0.5.

EXAMPLE_TASK = '{"type": "task", "id": "parser", "desc": "Write the CSV parser.", "verify": ["make test"]}'
_WHAT_A_PLAN_IS = f"A plan is JSON Lines: one JSON object on each line, and one line for each task, like {EXAMPLE_TASK}"


class Meta(msgspec.Struct, frozen=True):
    slug: str | None = None
    version: Literal[1] = 1
    preset: Preset = "claude"
    base_branch: str | None = None
    land_mode: Literal["merge-to-main"] = "merge-to-main"
    gate0_mode: Literal["strict"] = "strict"
    checks: list[str] | str = []


class Task(msgspec.Struct, frozen=True):
    id: str
    desc: str
    deps: list[str] = []
    wave: int | None = None
    seat: str = "coder"
    tier: str | None = None
    files_modify: list[str] = []
    acceptance: list[str] | str = []
    verify: list[str] | str = []
    requires_decision: Any = None


class Plan(msgspec.Struct, frozen=True):
    meta: Meta
    tasks: list[Task]
    prose: list[str]


class _NoPlanError(RunplanError):
    """A refusal that a file of another format would get too."""


def listed(value: list[str] | str) -> list[str]:
    """The entries of a key that takes one string or several. A blank command would pass without verifying anything."""
    entries = [value] if isinstance(value, str) else value
    return [entry for entry in entries if entry.strip()]


def is_id(text: str) -> bool:
    """Whether `text` is safe as a folder's name, in a branch's name and in a URL."""
    return bool(_ID.fullmatch(text)) and ".." not in text and not text.endswith((".", ".lock"))


def parse_plan(data: bytes, name: str) -> Plan:
    text = decode(data, name)
    try:
        return _parse_lines(text, name)
    except _NoPlanError:
        if found := other_format(text, name):
            raise RunplanError(f"{name}: this seems to be {found}, which is not a plan", _WHAT_A_PLAN_IS) from None
        raise


def _parse_lines(text: str, name: str) -> Plan:
    meta: Meta | None = None
    tasks: list[Task] = []
    prose: list[str] = []
    places: dict[str, str] = {}  # By folded id: ids name folders, and macOS folds their case.
    prose_rules = ProseRules(Meta.__struct_fields__, Task.__struct_fields__)
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        place = f"{name}:{number}"
        kind, record = _record(line, place)
        if kind == "meta":
            if meta is not None:
                raise RunplanError(f"{place}: a second meta record", "Merge the two.")
            meta = convert(record, Meta, place)
        elif kind == "task":
            tasks.append(_task(record, place, places))
        elif meant := _mistyped(kind, record):
            raise RunplanError(
                f"{place}: this looks like a {meant}, but its type is {kind!r}", f"Change it to {meant!r}."
            )
        else:
            prose_rules.refuse_instruction(kind, record, place)
            prose.append(f"{kind}: " + _words(record))
    if not tasks:
        raise _NoPlanError(f"{name}: the plan has no task", _WHAT_A_PLAN_IS)
    _check_graph(tasks, places)
    return Plan(meta or Meta(), tasks, [encodable(entry) for entry in prose])


def order_of(tasks: list[Task]) -> "graphlib.TopologicalSorter[Node]":
    """Tasks after their dependencies and after all lower waves."""
    sorter: graphlib.TopologicalSorter[Node] = graphlib.TopologicalSorter()
    waves = sorted({task.wave for task in tasks if task.wave is not None})
    before = {wave: lower for lower, wave in itertools.pairwise(waves)}
    for task in tasks:
        sorter.add(task.id, *task.deps)
        if task.wave is not None:
            sorter.add(task.wave, task.id)
            if task.wave in before:
                sorter.add(task.id, before[task.wave])
    sorter.prepare()
    return sorter


def _record(line: str, place: str) -> tuple[str, dict[str, Any]]:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise _NoPlanError(f"{place}:{error.colno}: not JSON: {error.msg}", _WHAT_A_PLAN_IS) from None
    except (RecursionError, ValueError):
        raise RunplanError(f"{place}: nested too deeply, or a number is too long", _WHAT_A_PLAN_IS) from None
    if not isinstance(record, dict):
        raise _NoPlanError(f"{place}: not a JSON object", _WHAT_A_PLAN_IS)
    kind = record.pop(next((key for key in record if key.strip().lower() == "type"), "type"), None)
    if not isinstance(kind, str):
        advice = 'Add "type": "task", "meta", or a word such as "goal".'
        raise _NoPlanError(f"{place}: the record has no type", advice, _WHAT_A_PLAN_IS)
    return kind.strip().lower(), {key: value for key, value in record.items() if value is not None}


def _words(value: object) -> str:
    """Strings stay as they are, unquoted, so that a secret among them is still found and masked."""
    items, words = [value], []
    while items:
        item = items.pop()
        if isinstance(item, dict | list):
            items += reversed(item.values() if isinstance(item, dict) else item)
        else:
            words.append(str(item))
    return " | ".join(words)


def _mistyped(kind: str, record: dict[str, Any]) -> str | None:
    """Any other type is prose, so a typo would silently drop a task or the project-wide verify commands."""
    keys = {key.lower() for key in record}
    for name, fields in (("task", Task.__struct_fields__), ("meta", Meta.__struct_fields__)):
        if keys & set(fields) and difflib.get_close_matches(kind[:50], [name], cutoff=_TYPO_SIMILARITY):
            return name
    return "task" if {"id", "desc"} <= keys else None


def _task(record: dict[str, Any], place: str, places: dict[str, str]) -> Task:
    task = convert(record, Task, place)
    if len(places) >= TASKS_MAX:
        raise RunplanError(f"{place}: more than {TASKS_MAX} tasks", "Split the plan.")
    if not is_id(task.id):
        advice = "Use up to 64 letters, digits, '-', '_' and single dots, starting with a letter or digit."
        raise RunplanError(f"{place}: the task id {task.id!r} cannot name a folder and a branch", advice)
    if first := places.get(task.id.casefold()):
        raise RunplanError(f"{place}: duplicate task id {task.id!r}, first used at {first}", "Rename one of them.")
    if task.seat == "review":
        raise RunplanError(f"{place}: task {task.id}: the seat 'review' is the reviewer's", "Choose another seat.")
    for path in task.files_modify:
        if path.startswith(("/", "~")) or ".." in re.split(r"[/\\]", path):
            problem = f"task {task.id}: the path {path!r} leaves the workspace"
            raise RunplanError(f"{place}: {problem}", "Give it relative to the repository's root, without '..'.")
    places[task.id.casefold()] = place
    return task


def _check_graph(tasks: list[Task], places: dict[str, str]) -> None:
    ids = {task.id for task in tasks}
    for task in tasks:
        for dep in task.deps:
            if dep not in ids:
                problem = f"task {task.id} depends on {dep!r}, which is not in the plan"
                raise RunplanError(f"{places[task.id.casefold()]}: {problem}", nearest(dep, ids))
    try:
        order_of(tasks)
    except graphlib.CycleError as error:
        cycle: list[Node] = error.args[1][::-1]
        first = next(node for node in cycle if isinstance(node, str))
        path = " -> ".join(node if isinstance(node, str) else f"wave {node}" for node in cycle[:30])
        advice = "Remove one of these dependencies, or correct the waves."
        raise RunplanError(f"{places[first.casefold()]}: dependency cycle: {path}", advice) from None
