"""One probe process: the project that it serves, its store and its ingest server, each opened when first needed."""

import os
import threading
from pathlib import Path

from canary.probe.ingest import Ingest
from canary.probe.replies import Next, ProbeError
from canary.probe.store import STATUS, Store

FOLDER_NAME = ".log-probe"


class Probe:
    def __init__(self) -> None:
        self.project = _project_in(os.environ.get("LOG_PROBE_DATA_DIR") or ".")
        self.ingest: Ingest | None = None
        self._store: Store | None = None
        self._is_settled = False
        self._lock = threading.RLock()

    @property
    def folder(self) -> Path:
        return self.project / FOLDER_NAME

    @property
    def has_data(self) -> bool:
        """A mere look must not leave a folder wherever the client happened to start us."""
        return self._is_settled or self.folder.is_dir()

    def store(self, writes: bool = False) -> Store:
        with self._lock:
            if not (writes or self.has_data):
                begin = Next("Begin an investigation.", "debug_session_create", {"title": "What goes wrong"})
                raise ProbeError(f"nothing has been recorded in {self.folder}", begin, STATUS, status=404)
            self._store = self._store or Store(self.folder)
            self._is_settled |= writes
            return self._store

    def start(self, data_dir: str | None = None, port: int = 0) -> Ingest:
        with self._lock:
            if data_dir is not None and (project := _project_in(data_dir)) != self.project:
                self._move_to(project)
            if self.ingest and port not in (0, self.ingest.port):
                stop = Next("Stop it first, if it must move.", "probe_server_stop")
                raise ProbeError(f"the server already listens on {self.ingest.url}", stop)
            self.ingest = self.ingest or Ingest(self.store(writes=True), port)
            return self.ingest

    def _move_to(self, project: Path) -> None:
        stay = Next("Go on with the present folder.", "probe_server_start")
        if self._is_settled:
            raise ProbeError(f"this process serves {self.folder} for its lifetime; reconnect to use another", stay)
        if not project.is_dir():
            raise ProbeError(f"dataDir: {project} is not a folder", stay)
        if self._store:
            self._store.close()
        self.project, self._store = project, None

    def stop(self) -> bool:
        with self._lock:
            ingest, self.ingest = self.ingest, None
            if ingest:
                ingest.stop()
            return ingest is not None


def _project_in(given: str) -> Path:
    path = Path(os.path.realpath(os.path.expanduser(given)))
    return path.parent if path.name == FOLDER_NAME else path
