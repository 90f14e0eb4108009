"""The names of one run's scenarios. Reports and baselines go by name, so no two files may have the same."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from canary.bundled import bundled


def distinct_names(paths: Iterable[Path]) -> dict[Path, str]:
    """A name is the file's stem. Where that clashes, a bundled scenario keeps it, and others get their folder too."""
    by_stem: dict[str, list[Path]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        by_stem[path.stem].append(path)
    names = {}
    for stem, namesakes in by_stem.items():
        own = [path for path in namesakes if not path.resolve().is_relative_to(bundled() / "scenarios")]
        for path in namesakes:
            keeps_stem = len(namesakes) == 1 or path not in own
            names[path] = stem if keeps_stem else _with_folders(path, [other for other in own if other != path])
    return names


def _with_folders(path: Path, others: list[Path]) -> str:
    """With as few as tell it from the others."""
    folders = _folders_of(path)
    for count in range(1, len(folders) + 1):
        if all(_folders_of(other)[-count:] != folders[-count:] for other in others):
            return "/".join([*folders[-count:], path.stem])
    return "/".join([*folders, path.name])  # They differ only in the letter case of `.toml`.


def _folders_of(path: Path) -> list[str]:
    """The current folder is `.`, since a clone on another machine has another name."""
    folder = path.parent.resolve()
    if folder.is_relative_to(Path.cwd()):
        return [".", *folder.relative_to(Path.cwd()).parts]
    return ["", *folder.parts[1:]]
