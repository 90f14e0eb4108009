"""Applies the Python file that makes a broken `runplan`, and sees whether that has changed its core."""

import importlib
import operator
import pkgutil
import runpy

from canary.errors import InputError
from canary.runplan import core


def changes_the_core(patch: str) -> bool:
    """Runs the file, whose changes then stay for as long as this process."""
    before = _parts_of_core()
    try:
        runpy.run_path(patch, run_name="patch")
    except SystemExit:
        raise InputError(f'{patch}: it starts the harness. Put that under `if __name__ == "__main__":`.') from None
    except Exception as error:
        raise InputError(f"{patch}: it cannot be loaded: {type(error).__name__}: {error}. Correct it.") from None
    after = _parts_of_core()
    return len(before) != len(after) or any(map(operator.is_not, before, after))


def _parts_of_core() -> list[object]:
    """All that a patch could swap: what the core's modules and classes hold, and what their tables do."""
    modules = [importlib.import_module(one.name) for one in pkgutil.walk_packages(core.__path__, f"{core.__name__}.")]
    parts = [value for module in modules for name, value in vars(module).items() if not name.startswith("__")]
    for value in list(parts):
        if isinstance(value, type):
            parts += vars(value).values()
        elif isinstance(value, dict):
            parts += value.values()
    return parts
