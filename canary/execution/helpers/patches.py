"""Applies the Python file that makes a broken `runplan`, and sees which part of it the file has changed."""

import functools
import importlib
import operator
import pkgutil
import runpy
from collections.abc import Iterable
from types import ModuleType
from typing import Literal

from canary.errors import InputError

_CORE = ("canary.runplan.core",)
_HOST = ("canary.runplan.host", "canary.runplan.web")  # What the simulator stands in for, and never calls.


def import_runplan() -> None:
    """Before the helper forks, so that no job has to."""
    _modules(_CORE)
    _modules(_HOST)


def apply(patch: str) -> Literal["core", "host"]:
    core = _parts_of_core()
    of_core = set(map(id, core))
    host = _parts_of_host(of_core)
    try:
        runpy.run_path(patch, run_name="patch")
    except SystemExit:
        raise InputError(f'{patch}: it starts the harness. Put that under `if __name__ == "__main__":`.') from None
    except Exception as error:
        raise InputError(f"{patch}: it cannot be loaded: {type(error).__name__}: {error}. Correct it.") from None
    if not _are_same(host, _parts_of_host(of_core)):
        return "host"
    if _are_same(core, _parts_of_core()):
        raise InputError(f"{patch}: it swaps no part of the harness's core. Do that at its top level.")
    return "core"


def _parts_of_core() -> list[object]:
    values = _values(_CORE)
    return [*values, *_held_by(values)]


def _parts_of_host(of_core: set[int]) -> list[object]:
    """A class or a table that it imports from the core is the core's."""
    values = _values(_HOST)
    return [*values, *_held_by(value for value in values if id(value) not in of_core)]


def _held_by(values: Iterable[object]) -> list[object]:
    held: list[object] = []
    for value in values:
        if isinstance(value, type):
            held += vars(value).values()
        elif isinstance(value, dict):
            held += value.values()
    return held


def _values(packages: tuple[str, ...]) -> list[object]:
    return [value for module in _modules(packages) for name, value in vars(module).items() if not name.startswith("__")]


@functools.cache
def _modules(packages: tuple[str, ...]) -> list[ModuleType]:
    found = (pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}.") for name in packages)
    return [importlib.import_module(module.name) for modules in found for module in modules]


def _are_same(before: list[object], after: list[object]) -> bool:
    return len(before) == len(after) and all(map(operator.is_, before, after))
