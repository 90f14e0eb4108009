"""Writes the bytecode that a case's Python was not allowed to, for the modules that are installed with the canary.

Otherwise `runplan`, and any harness in our environment, would compile all its modules anew in every case.
"""

import compileall
import sys
from pathlib import Path

import canary
from canary.bundled import bundled

_CACHE = "__pycache__"


def is_bytecode(path: str) -> bool:
    """Or its folder."""
    return _CACHE in path.split("/")[-2:]


def write_our_own(refused: set[Path]) -> None:
    ours = [Path(sys.prefix).resolve(), Path(canary.__file__).resolve().parent, bundled() / "stubs"]
    for path in refused:
        if not any(path.is_relative_to(folder) for folder in ours):
            continue
        if path.name == _CACHE:  # Python gave up before it named the module.
            compileall.compile_dir(path.parent, maxlevels=0, quiet=2)
        else:
            compileall.compile_file(path.parent.parent / f"{path.name.partition('.')[0]}.py", quiet=2)
