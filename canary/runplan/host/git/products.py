"""Tells what a build or an installer has made, by its name or by a file that marks it."""

import fnmatch
import os
import re
from pathlib import Path

# Made anew by whatever needs them, so no verify command fails for lack of one.
CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store")

# Only what no person or agent writes by hand. `build`, `dist` and `lib` are the very names that hide a source file.
_FOLDERS = ("node_modules", "*.egg-info", ".tox", ".gradle", ".next")
_FILES = ("*.pyc", "*.o", "*.class", "*.tsbuildinfo", ".coverage")
_NAME = re.compile("|".join(map(fnmatch.translate, (*CACHES, *_FOLDERS, *_FILES))))
_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")  # As in Cargo's `target`, and in a virtual environment.


def is_product(path: Path) -> bool:
    return bool(_NAME.match(path.name)) or any(os.path.exists(path / mark) for mark in _MARKS)
