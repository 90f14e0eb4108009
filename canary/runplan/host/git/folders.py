"""Where a run keeps its clones, and how they are removed."""

import contextlib
import os
import shutil
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from canary.runplan.core.errors import RunplanError

_REMOVERS = 2  # A task has two clones.


def choose_for_clones(run_id: str, checkout: Path) -> Path:
    """Outside the checkout, since Node, pytest, Cargo and others look for files in the folders above their own.

    Not the temporary folder if that can be helped: work that is not yet committed must outlive a restart.
    """
    for parent in (_state_folder, _temporary_folder):
        with contextlib.suppress(OSError, RuntimeError):
            if folder := parent(checkout):
                (folder / run_id).mkdir(mode=0o700, parents=True, exist_ok=True)
                return folder / run_id
    problem = "there is no folder outside it in which to make the agents' clones"
    raise RunplanError(f"{checkout}: {problem}", "Set XDG_STATE_HOME to one that you can write in.")


def _state_folder(checkout: Path) -> Path | None:
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "runplan").resolve()
    return None if folder.is_relative_to(checkout.resolve()) else folder


def _temporary_folder(checkout: Path) -> Path | None:
    folder = Path(tempfile.gettempdir()).resolve()
    return None if folder.is_relative_to(checkout.resolve()) else Path(tempfile.mkdtemp(prefix="runplan-", dir=folder))


def keeps_file_modes(folder: Path) -> bool:
    """The user's `core.fileMode` is about their checkout, which may be on another disk."""
    with tempfile.NamedTemporaryFile(dir=folder) as probe:
        mode = os.stat(probe.name).st_mode
        with contextlib.suppress(OSError):
            os.chmod(probe.name, mode ^ stat.S_IXUSR)
        return os.stat(probe.name).st_mode != mode


class Trash:
    """A folder is gone from its place at once, and is deleted while the run goes on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._removers = ThreadPoolExecutor(_REMOVERS)

    def take(self, path: Path) -> None:
        if os.path.lexists(path):
            self._folder.mkdir(exist_ok=True)
            holder = Path(tempfile.mkdtemp(dir=self._folder))
            path.rename(holder / "it")
            self._removers.submit(_delete, holder)

    def empty(self) -> None:
        """Also of what a dead run left in it."""
        self._removers.shutdown()
        _delete(self._folder)


def _delete(folder: Path) -> None:
    """What cannot be deleted, such as a container's files, is only untidy."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, names, _ in os.walk(folder):  # Go, for one, makes its folders read-only.
        for path in (Path(parent, name) for name in names):
            with contextlib.suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
