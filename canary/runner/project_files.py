"""Which files of the user's project a case gets. This only reads the project."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from canary.model.bundle import CASE_FILE, HISTORY_FILE
from canary.model.errors import InputError

FILES_MAX, BYTES_MAX = 20_000, 200 << 20  # Of what is copied for each case.
SHARED_BYTES_MAX = 2 << 30  # Of one folder that is copied once.
_SMALL_FILES_MAX, _SMALL_BYTES_MAX = 200, 5 << 20  # An ignored folder up to this size is copied like any other.

_MAY_HOLD_KEYS = re.compile(
    r"\.env(?:rc)?|\.env\.(?!example|sample|template).*|.*\.(?:env|pem|key|p12|pfx)|id_(?:rsa|ecdsa|ed25519)"
    r"|\.(?:netrc|npmrc|pypirc|git-credentials|ssh|aws|gnupg)|auth\.json"
    r"|\.?(?:secrets?|credentials?)(?:\.(?:json|ya?ml|toml|ini|txt))?",
    re.IGNORECASE,
)
_NOT_NEEDED = (".git", ".canary", ".tox", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache")
MAY_HOLD_KEYS = "it may hold keys"


@dataclass
class Selection:
    """Paths are relative to the project."""

    folders: list[Path] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    shared: list[Path] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    size: int = 0


def select(project: Path, profile: Path) -> Selection:
    selection, ignored = Selection(), _ignored_by_git(project)
    waiting = [project]
    while waiting:
        for path in _entries(waiting.pop(), project, selection):
            name = path.relative_to(project)
            is_folder = path.is_dir() and not path.is_symlink()
            if path == profile or path.name in _NOT_NEEDED or _is_bundle(path):
                continue
            if may_hold_keys(path.name) and not _holds_packages(path):
                selection.left_out[str(name)] = MAY_HOLD_KEYS
            elif is_folder and (_holds_packages(path) or (name in ignored and _is_big(path))):
                _share(selection, path, name)
            elif is_folder:
                selection.folders.append(name)
                waiting.append(path)
            elif path.is_symlink() or path.is_file():
                _take(selection, path, name, name in ignored)
        if len(selection.files) > FILES_MAX or selection.size > BYTES_MAX:
            raise InputError(
                f"{project}: the project is over the limit of {FILES_MAX:,} files or {BYTES_MAX >> 20} MiB, "
                "apart from what git ignores. Have git ignore its big folders, or use a smaller folder."
            )
    return selection


def may_hold_keys(name: str) -> bool:
    return bool(_MAY_HOLD_KEYS.fullmatch(name))


def _entries(folder: Path, project: Path, selection: Selection) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        selection.left_out[str(folder.relative_to(project))] = str(error.strerror)
        return []


def _take(selection: Selection, path: Path, name: Path, is_ignored: bool) -> None:
    size = path.lstat().st_size
    if not path.is_symlink() and not os.access(path, os.R_OK):
        selection.left_out[str(name)] = "it cannot be read"
    elif is_ignored and size > _SMALL_BYTES_MAX:
        _share(selection, path, name)
    else:
        selection.files.append(name)
        selection.size += size


def _share(selection: Selection, path: Path, name: Path) -> None:
    if path.lstat().st_size + sum(_sizes_in(path)) > SHARED_BYTES_MAX:
        selection.left_out[str(name)] = f"it is over {SHARED_BYTES_MAX >> 30} GiB"
    else:
        selection.shared.append(name)


def _is_bundle(path: Path) -> bool:
    return os.path.isfile(path / CASE_FILE) and os.path.isfile(path / HISTORY_FILE)


def _holds_packages(path: Path) -> bool:
    """These are shared even where git does not ignore them, or there is no git."""
    return path.name == "node_modules" or os.path.isfile(path / "pyvenv.cfg")


def _is_big(folder: Path) -> bool:
    total = 0
    for count, size in enumerate(_sizes_in(folder), 1):
        total += size
        if count > _SMALL_FILES_MAX or total > _SMALL_BYTES_MAX:
            return True
    return False


def _sizes_in(folder: Path) -> Iterator[int]:
    for parent, _, names in os.walk(folder):
        yield from (os.lstat(os.path.join(parent, name)).st_size for name in names)


def _ignored_by_git(project: Path) -> set[Path]:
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
