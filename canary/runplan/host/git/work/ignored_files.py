"""Files in no commit: those of the user's that a clone lacks, and those of an agent's that will not land."""

import filecmp
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from canary.runplan.host.git.clone import Clone
from canary.runplan.host.git.command import Git
from canary.runplan.host.git.products import CACHES, is_product

_NAMED_OF_A_FOLDER_MAX = 3
_OF_NO_USE_TO_A_VERIFY_COMMAND = (*CACHES, ".idea", ".vscode")


def in_checkout(git: Git, runs_dir: Path) -> list[str]:
    """The ignored files and folders, those nearest to the top first."""
    names = git.names("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    own = runs_dir.resolve()
    useful = [name for name in names if Path(name).name not in _OF_NO_USE_TO_A_VERIFY_COMMAND]
    wanted = [name for name in useful if not (git.cwd / name).is_relative_to(own)]
    return sorted(wanted, key=lambda name: len(Path(name).parts))


def keep(clone: Clone, target: Path) -> list[str]:
    """Copy what the agent wrote that is in no commit, and return its names. Call it once the work is staged.

    What cannot be read, such as a container's data, is only named.
    """
    others = clone.runplans_git.untracked()
    files = {name: list(_files_in(clone, name.removesuffix("/"))) for name in others}
    not_setups = set(clone.made_by_setup.without(itertools.chain(*files.values())))
    names = []
    for name in others:
        written = [file for file in files[name] if file in not_setups or clone.made_by_setup.is_newer(file)]
        # What the user has too was copied from them.
        own = [file for file in written if not _are_the_same(clone.path / file, clone.repository.root / file)]
        for file in (one for one in own if _is_a_readable_file(clone.path / one)):
            _make_way_for(target, file)
            shutil.copy(clone.path / file, target / file)
        names += own if len(own) <= _NAMED_OF_A_FOLDER_MAX else [name]
    return names


def _files_in(clone: Clone, name: str) -> Iterator[str]:
    path = clone.path / name
    if path.is_symlink() or is_product(path):
        return
    if path.is_dir() and os.access(path, os.R_OK | os.X_OK):
        for entry in _entries_in_no_commit(clone, path):
            yield from _files_in(clone, f"{name}/{entry}")
    elif path.is_dir() or path.is_file():
        yield name


def _entries_in_no_commit(clone: Clone, folder: Path) -> list[str]:
    if (folder / ".git").is_file() and folder in clone.added_worktrees:
        others = clone.repository.git.at(folder).untracked()
        return [name.removesuffix("/") for name in others]
    return sorted(os.listdir(folder))


def _is_a_readable_file(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def _are_the_same(one: Path, other: Path) -> bool:
    return _is_a_readable_file(one) and _is_a_readable_file(other) and filecmp.cmp(one, other, shallow=False)


def _make_way_for(target: Path, name: str) -> None:
    """An earlier attempt may have left a read-only file there, a folder, or a file where a folder is now."""
    for parent in Path(name).parents:
        if (target / parent).is_file():
            (target / parent).unlink()
    if (target / name).is_dir():
        shutil.rmtree(target / name)
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (target / name).unlink(missing_ok=True)
