"""Which files of the user's project a case gets. This only reads the project."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from canary.errors import InputError
from canary.history.bundle import CASE_FILE, HISTORY_FILE

FILES_MAX, BYTES_MAX = 20_000, 200 << 20  # Of what is copied for each case.
SHARED_BYTES_MAX = 2 << 30  # Of one folder that is copied once.
_SMALL_FILES_MAX, _SMALL_BYTES_MAX = 200, 5 << 20  # What is ignored, and no bigger, is copied like anything else.

_MAY_HOLD_KEYS = re.compile(
    r"\.env(?:rc)?|\.env\.(?!example|sample|template).*|.*\.(?:env|pem|key|p12|pfx)|id_(?:rsa|ecdsa|ed25519)"
    r"|\.(?:netrc|npmrc|pypirc|git-credentials|ssh|aws|gnupg)|auth\.json"
    r"|\.?(?:secrets?|credentials?)(?:\.(?:json|ya?ml|toml|ini|txt))?",
    re.IGNORECASE,
)
_NOT_NEEDED = (".git", ".canary", ".tox", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache")
_BUILT = (
    "target",
    "build",
    "dist",
    "out",
    "bin",
    "obj",
    "lib",
    "vendor",
    "deps",
    "_build",
    ".next",
    ".gradle",
    ".yarn",
)
_IS_BIG_AND_IGNORED = "it is big, and git ignores it"


@dataclass
class Selection:
    """Paths are relative to the project."""

    folders: list[Path] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    shared: list[Path] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    size: int = 0


def select(project: Path, profile: Path) -> Selection:
    selection, ignored = Selection(), ignored_by_git(project)
    waiting = [project]
    while waiting:
        for path in _entries(waiting.pop(), project, selection):
            if path != profile and path.name not in _NOT_NEEDED and not _is_bundle(path):
                waiting += _sort_into(selection, path, project, ignored)
        if len(selection.files) > FILES_MAX or selection.size > BYTES_MAX:
            raise InputError(
                f"{project}: the project is over the limit of {FILES_MAX:,} files or {BYTES_MAX >> 20} MiB, "
                "apart from what git ignores. Have git ignore its big folders, or use a smaller folder."
            )
    return selection


def _sort_into(selection: Selection, path: Path, project: Path, ignored: set[Path]) -> list[Path]:
    """Returns the path if it is a folder to enter."""
    name = path.relative_to(project)
    is_ignored = any(part in ignored for part in (name, *name.parents))
    if why := _why_not(path, project, is_ignored):
        selection.left_out[str(name)] = why
    elif _is_shared(path, is_ignored):
        _share(selection, path, name)
    elif path.is_dir() and (not path.is_symlink() or leads_out(path, project)):
        selection.folders.append(name)
        if not (is_ignored and _has_many_entries(path)):
            return [path]
        selection.left_out[f"{name}/*"] = _IS_BIG_AND_IGNORED  # As one of old logs: it is there, and empty.
    elif path.is_symlink() or path.is_file():
        selection.files.append(name)
        selection.size += path.stat().st_size if path.is_file() else 0
    return []


def leads_out(path: Path, project: Path) -> bool:
    return path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(project)


def _why_not(path: Path, project: Path, is_ignored: bool) -> str | None:
    if may_hold_keys(path.name) and not _holds_packages(path):
        return "it may hold keys"
    # What a link leads to outside is copied in its place, if it is small, and if no other such link led to it.
    if leads_out(path, project) and not _holds_packages(path):
        is_first_link = path.parent.resolve().is_relative_to(project)
        if not (is_first_link and path.exists()) or _is_big(path) or may_hold_keys(path.resolve().name):
            return "it is a link that leads out of the project"
    if path.is_file() and not os.access(path, os.R_OK):
        return "it cannot be read"
    if is_ignored and path.is_file() and _is_big(path) and not os.access(path, os.X_OK):
        return _IS_BIG_AND_IGNORED
    return None


def _is_shared(path: Path, is_ignored: bool) -> bool:
    """Only what a run reads and does not write. Through a shared log, one case would see another's lines."""
    if _holds_packages(path):
        return True
    is_built = path.name in _BUILT if path.is_dir() else os.access(path, os.X_OK)
    return is_ignored and is_built and not path.is_symlink() and _is_big(path)


def _has_many_entries(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and len(os.listdir(folder)) > _SMALL_FILES_MAX


def may_hold_keys(name: str) -> bool:
    return bool(_MAY_HOLD_KEYS.fullmatch(name))


def _entries(folder: Path, project: Path, selection: Selection) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        selection.left_out[str(folder.relative_to(project))] = str(error.strerror)
        return []


def _share(selection: Selection, path: Path, name: Path) -> None:
    if path.lstat().st_size + sum(_sizes_in(path)) > SHARED_BYTES_MAX:
        selection.left_out[str(name)] = f"it is over {SHARED_BYTES_MAX >> 30} GiB"
    else:
        selection.shared.append(name)


def is_made_by_a_program(folder: Path) -> bool:
    """Packages, what was built, caches and bundles."""
    return folder.name in (*_NOT_NEEDED, *_BUILT) or _holds_packages(folder) or _is_bundle(folder)


def _is_bundle(path: Path) -> bool:
    return os.path.isfile(path / CASE_FILE) and os.path.isfile(path / HISTORY_FILE)


def _holds_packages(path: Path) -> bool:
    """These are shared even where git does not ignore them, or there is no git."""
    return (path.name == "node_modules" and path.is_dir()) or os.path.isfile(path / "pyvenv.cfg")


def _is_big(path: Path) -> bool:
    total = 0
    for count, size in enumerate([path.stat().st_size] if path.is_file() else _sizes_in(path), 1):
        total += size
        if count > _SMALL_FILES_MAX or total > _SMALL_BYTES_MAX:
            return True
    return False


def _sizes_in(folder: Path) -> Iterator[int]:
    for parent, _, names in os.walk(folder):
        yield from (os.lstat(os.path.join(parent, name)).st_size for name in names)


def ignored_by_git(project: Path) -> set[Path]:
    listed = read_git(project, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {Path(name) for name in listed.split("\0") if name}


def read_git(project: Path, *args: str) -> str:
    """What git says of the user's folder, in which it then writes nothing. Nothing if that is no repository."""
    argv = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(project), *args]
    done = subprocess.run(argv, env=without_git_settings(), stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return os.fsdecode(done.stdout).rstrip("\n") if done.returncode == 0 else ""


def without_git_settings() -> dict[str, str]:
    """Inside a git hook, GIT_DIR and the like would turn our commands on the user's repository."""
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
