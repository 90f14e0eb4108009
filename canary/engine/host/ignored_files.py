"""Files that git ignores: those of the user's that a worktree lacks, and those of the agent's that will not land."""

import filecmp
import os
import shutil
from pathlib import Path

from canary.engine.host.git import answer_of, names_from

# Made anew by whatever needs them, so no check fails for lack of one.
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store", ".idea", ".vscode"}


def in_checkout(checkout: Path, runs_dir: Path) -> list[str]:
    """The ignored files and folders, those nearest to the top first."""
    names = names_from(checkout, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    own = runs_dir.resolve()
    wanted = [name for name in names if Path(name).name not in _CACHES and not (checkout / name).is_relative_to(own)]
    return sorted(wanted, key=lambda name: len(Path(name).parts))


def copy_named(worktree: Path, checkout: Path, names: list[str], target: Path) -> list[str]:
    """Copy those of `names` that look like the agent's work and are ignored, since they go with the worktree."""
    copied = []
    for name in dict.fromkeys(map(os.path.normpath, names)):
        if _may_be_work(worktree, checkout, name) and answer_of(worktree, "check-ignore", "--", name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(worktree / name, target / name)
            copied.append(name)
    return copied


def _may_be_work(worktree: Path, checkout: Path, name: str) -> bool:
    file = worktree / name
    if not os.path.isfile(file) or not file.resolve().is_relative_to(worktree.resolve()) or os.path.isabs(name):
        return False
    # A program was installed or built, as in node_modules/.bin.
    if os.access(file, os.X_OK):
        return False
    # What the user has too was copied from them.
    return not (os.path.isfile(checkout / name) and filecmp.cmp(file, checkout / name, shallow=False))
