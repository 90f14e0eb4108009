"""Files in no commit: those of the user's that a clone lacks, and those of an agent's that will not land."""

import filecmp
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from canary.engine.host.git.clone import Clone
from canary.engine.host.git.command import Git
from canary.engine.host.git.products import CACHES, is_product

_NAMED_OF_A_FOLDER_MAX = 3


def in_checkout(git: Git, runs_dir: Path) -> list[str]:
    """The ignored files and folders, those nearest to the top first."""
    names = git.names("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    own = runs_dir.resolve()
    wanted = [name for name in names if Path(name).name not in CACHES and not (git.cwd / name).is_relative_to(own)]
    return sorted(wanted, key=lambda name: len(Path(name).parts))


def keep(clone: Clone, target: Path) -> list[str]:
    """Copy what the agent wrote that is in no commit, and return its names. Call it once the work is staged."""
    others = clone.engines_git.names("ls-files", "--others", "--directory")
    files = {name: list(_files_in(clone.path, name.removesuffix("/"))) for name in others}
    not_setups = set(clone.made_by_setup.without(itertools.chain(*files.values())))
    names = []
    for name in others:
        written = [file for file in files[name] if file in not_setups or clone.made_by_setup.is_newer(file)]
        # What the user has too was copied from them.
        own = [file for file in written if not _are_the_same(clone.path / file, clone.repository.root / file)]
        for file in own:
            _make_way_for(target, file)
            shutil.copy(clone.path / file, target / file)
        names += own if len(own) <= _NAMED_OF_A_FOLDER_MAX else [name]
    return names


def _files_in(root: Path, name: str) -> Iterator[str]:
    path = root / name
    if path.is_symlink() or is_product(path):
        return
    if path.is_file():
        yield name
    elif path.is_dir():
        for entry in sorted(os.listdir(path)):
            yield from _files_in(root, f"{name}/{entry}")


def _are_the_same(one: Path, other: Path) -> bool:
    return os.path.isfile(other) and filecmp.cmp(one, other, shallow=False)


def _make_way_for(target: Path, name: str) -> None:
    """An earlier attempt may have left a read-only file there, a folder, or a file where a folder is now."""
    for parent in Path(name).parents:
        if (target / parent).is_file():
            (target / parent).unlink()
    if (target / name).is_dir():
        shutil.rmtree(target / name)
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (target / name).unlink(missing_ok=True)
