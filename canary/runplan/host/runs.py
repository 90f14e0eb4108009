"""The folder of runs: making a run's own folder, finding one, and reading how it stands."""

import os
import time
from pathlib import Path

from msgspec import Struct

from canary.runplan.core.advice import resume_action
from canary.runplan.core.context import command_for
from canary.runplan.core.errors import NextAction, RunplanError, nearest
from canary.runplan.core.inputs.reading import FILE_BYTES_MAX
from canary.runplan.core.records.state import Run
from canary.runplan.host.journal import Follower


class RunFolder(Struct, frozen=True):
    path: Path

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def journal(self) -> Path:
        return self.path / "journal.jsonl"

    @property
    def setup(self) -> Path:
        return self.path / "setup.json"

    @property
    def resume(self) -> NextAction | None:
        """None for a journal that came without the rest of its run."""
        return resume_action(str(self.path.parent), self.id) if self.setup.exists() else None

    @property
    def watch(self) -> str:
        return command_for(str(self.path.parent), "serve")

    def fold(self) -> tuple[Run, int]:
        """The run's state, and the length of the whole lines that gave it."""
        run, follower = Run(id=self.id), Follower(self.journal)
        for records in follower.batches():
            for record in records:
                run.apply(record)
        return run, follower.offset


def create(runs_dir: Path) -> RunFolder:
    name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
    folder = RunFolder(runs_dir.absolute() / name)
    try:
        folder.path.mkdir(parents=True, mode=0o700)
        (folder.path / ".gitignore").write_text("*\n")
    except OSError as error:
        raise RunplanError(f"{runs_dir}: cannot keep runs here: {error.strerror}", "Choose another --dir.") from None
    return folder


def all_runs(runs_dir: Path) -> list[RunFolder]:
    """Oldest first. An id's clock ticks by the second, so the folder's first file breaks ties."""

    def age(folder: RunFolder) -> tuple[str, int]:
        first = folder.path / ".gitignore"
        return folder.id[:15], (first if first.exists() else folder.journal).stat().st_mtime_ns

    return sorted((RunFolder(path.parent) for path in runs_dir.absolute().glob("*/journal.jsonl")), key=age)


def find(runs_dir: Path, run_id: str | None) -> RunFolder:
    """The run with this id, or the latest."""
    folders = all_runs(runs_dir)
    if not folders:
        raise RunplanError(f"{runs_dir}: there is no run here", "Start one, or name the right folder with --dir.")
    by_id = {folder.id: folder for folder in folders}
    if run_id is not None and run_id not in by_id:
        latest = NextAction("See the latest run.", command_for(str(runs_dir), "status"))
        raise RunplanError(f"{runs_dir}: there is no run {run_id!r}", nearest(run_id, by_id), latest)
    return folders[-1] if run_id is None else by_id[run_id]


def read_input(path: Path) -> bytes:
    """A user's file, read no further than the limit on its size needs."""
    try:
        with path.open("rb") as file:
            return file.read(FILE_BYTES_MAX + 1)
    except OSError as error:
        raise RunplanError(f"{path}: {error.strerror}", "Check the path.") from None


def write_whole(path: Path, data: bytes, durable: bool = False) -> None:
    """A reader sees all of the file or none of it, and only its owner can read it."""
    draft = path.with_name(f".{path.name}.draft")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)
