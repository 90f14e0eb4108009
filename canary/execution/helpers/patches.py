"""Applies the Python file that makes a broken `runplan`, and sees which part of it the file has changed."""

import importlib
import pkgutil
import runpy
from collections.abc import Mapping
from types import ModuleType

from canary.errors import InputError

Parts = dict[tuple[int, object], object]  # Each by the id of what holds it, and its name there.


def changes_only_the_core(patch: str) -> bool:
    """Runs the file, whose changes then stay for as long as this process."""
    core, rest = _parts_of("core"), _parts_of("host", "web")
    try:
        runpy.run_path(patch, run_name="patch")
    except SystemExit:
        raise InputError(f'{patch}: it starts the harness. Put that under `if __name__ == "__main__":`.') from None
    except Exception as error:
        raise InputError(f"{patch}: it cannot be loaded: {type(error).__name__}: {error}. Correct it.") from None
    # A class or a table that the rest imports from the core is the core's.
    swapped_in_core = _swapped(core, _parts_of("core"))
    return bool(swapped_in_core) and _swapped(rest, _parts_of("host", "web")) <= swapped_in_core


def _parts_of(*rooms: str) -> Parts:
    """All that a patch could swap: what the modules hold, and what their classes and tables do."""
    parts: Parts = {}
    for module in _modules_in(rooms):
        members = {name: value for name, value in vars(module).items() if not name.startswith("__")}
        parts |= _held_by(module, members)
        for member in members.values():
            if isinstance(member, type):
                parts |= _held_by(member, vars(member))
            elif isinstance(member, dict):
                parts |= _held_by(member, member)
    return parts


def _modules_in(rooms: tuple[str, ...]) -> list[ModuleType]:
    """All are imported before any is read, since an import adds a name to its package."""
    modules = []
    for room in rooms:
        package = importlib.import_module(f"canary.runplan.{room}")
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            modules.append(importlib.import_module(found.name))
    return modules


def _held_by(holder: object, members: Mapping[str, object]) -> Parts:
    return {(id(holder), name): value for name, value in members.items()}


def _swapped(before: Parts, after: Parts) -> set[object]:
    return {place for place in before.keys() | after.keys() if before.get(place) is not after.get(place)}
