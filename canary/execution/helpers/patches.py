"""Applies the Python file that makes a broken `runplan`, and sees which part of it the file has changed."""

import importlib
import pkgutil
import runpy

from canary.errors import InputError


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


def _parts_of(*rooms: str) -> dict[tuple[int, object], object]:
    """All that a patch could swap, by its holder and its name: what modules and classes hold, and what tables do."""
    packages = [importlib.import_module(f"canary.runplan.{room}") for room in rooms]
    found = [one for package in packages for one in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    modules = [importlib.import_module(one.name) for one in found]
    parts = {(id(one), name): value for one in modules for name, value in vars(one).items() if name[:2] != "__"}
    held = {
        id(one): vars(one) if isinstance(one, type) else one for one in parts.values() if isinstance(one, type | dict)
    }
    return {(holder, key): value for holder, table in held.items() for key, value in table.items()} | parts


def _swapped(before: dict[tuple[int, object], object], after: dict[tuple[int, object], object]) -> set[object]:
    return {place for place in before.keys() | after.keys() if before.get(place) is not after.get(place)}
