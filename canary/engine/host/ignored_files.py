"""Files that git ignores: those of the user's that a worktree lacks, and those of the agent's that will not land."""

import filecmp
import os
import shutil
from pathlib import Path

from canary.engine.core.messages import Commit
from canary.engine.host.git import answer_of, names_from
from canary.engine.host.worktree import Worktree

# Made anew by whatever needs them, so no check fails for lack of one.
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store", ".idea", ".vscode"}


def in_checkout(checkout: Path, runs_dir: Path) -> list[str]:
    """The ignored files and folders, those nearest to the top first."""
    names = names_from(checkout, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    own = runs_dir.resolve()
    wanted = [name for name in names if Path(name).name not in _CACHES and not (checkout / name).is_relative_to(own)]
    return sorted(wanted, key=lambda name: len(Path(name).parts))


def work_that_will_not_land(effect: Commit, worktree: Worktree, checkout: Path, changed: list[str]) -> list[str]:
    """What looks like the agent's work, and is in no commit. Git also ignores much that is none, such as packages."""
    folder = worktree.path
    # A program that a check names was installed or built, as in node_modules/.bin.
    in_checks = [word for word in effect.words_of_checks if not os.access(folder / word, os.X_OK)]
    names = [*effect.files_modify, *in_checks]
    if any(Path(name).name == ".gitignore" for name in changed):  # The agent may have hidden a file of its own.
        ignored = names_from(folder, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
        names += [name for name in ignored if not name.endswith("/") and Path(name).name not in _CACHES]
    candidates = [name for name in dict.fromkeys(map(os.path.normpath, names)) if name not in changed]
    made = [name for name in candidates if _is_agents(worktree, checkout, name)]
    unlanded = [name for name in made if answer_of(folder, "check-ignore", "--", name)]
    return list(dict.fromkeys([*unlanded, *worktree.made_by_setup.changed_since()]))


def _is_agents(worktree: Worktree, checkout: Path, name: str) -> bool:
    path = worktree.path / name
    if os.path.isabs(name) or not os.path.exists(path) or worktree.path.resolve() not in path.resolve().parents:
        return False
    if not worktree.made_by_setup.is_newer(name):
        return False
    # What the user has too was copied from them.
    return not (
        path.is_file() and os.path.isfile(checkout / name) and filecmp.cmp(path, checkout / name, shallow=False)
    )


def copy(names: list[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        if (source / name).is_dir():
            shutil.rmtree(target / name, ignore_errors=True)
            shutil.copytree(source / name, target / name, symlinks=True)
        else:
            shutil.copy(source / name, target / name)
