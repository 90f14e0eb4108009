"""The probe's SQLite file. A write that has returned survives SIGKILL."""

import contextlib
import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from canary.probe.replies import Next, ProbeError, Table

FILE_NAME = "probe.sqlite3"
LOGS_MAX = 2_000_000  # In one execution.
# The format's version is the number of these that have run. Add one; never change one.
MIGRATIONS = [path.read_text("utf-8") for path in sorted(Path(__file__).with_name("migrations").glob("*.sql"))]

Level = Literal["debug", "info", "warn", "error"]
Origin = Literal["probe", "stdout", "stderr", "stub", "hold", "screen", "journal", "check"]
Kind = Literal["sessions", "hypotheses", "executions"]

_KINDS: dict[Kind, tuple[str, str, str]] = {
    "sessions": ("sess", "debug session", "debug_session_list"),
    "hypotheses": ("hyp", "hypothesis", "hypothesis_list"),
    "executions": ("exec", "execution", "execution_list"),
}
STATUS = Next("See where the data is, and how the probe stands.", "probe_server_status")


class Log(NamedTuple):
    execution: str
    at_ms: int  # On the wall clock.
    origin: Origin
    level: Level
    message: str
    data: str | None = None  # JSON.
    source: str | None = None
    hypothesis: str | None = None


def stamp(ms: float | None = None) -> str:
    moment = datetime.now(UTC) if ms is None else datetime.fromtimestamp(ms / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def this_process() -> str:
    return _name_of(os.getpid())


def _name_of(pid: int) -> str:
    """A pid alone may have gone to another process."""
    try:
        return f"{pid} {round(psutil.Process(pid).create_time())}"
    except psutil.Error:
        return ""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        elsewhere = Next(
            "Name a project folder that can be written.", "probe_server_start", {"dataDir": str(Path.home())}
        )
        try:
            folder.mkdir(exist_ok=True, mode=0o700)
            if not (folder / ".gitignore").exists():
                (folder / ".gitignore").write_text("*\n!knowledge-base\n!knowledge-base/*\n")
            self._db = sqlite3.connect(folder / FILE_NAME, timeout=10, isolation_level=None, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            self._refuse_newer(elsewhere)
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
            self._migrate()
        except (OSError, sqlite3.Error) as error:
            raise ProbeError(f"{folder / FILE_NAME}: cannot open it: {error}", elsewhere) from None
        for row in self.rows("SELECT id, owner FROM executions WHERE status = 'running' AND owner IS NOT NULL"):
            if row["owner"] != _name_of(int(row["owner"].split()[0])):
                self.update("executions", row["id"], status="lost", note="the probe died while it ran")

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def _refuse_newer(self, elsewhere: Next) -> None:
        if (version := self._version()) > len(MIGRATIONS):
            self._db.close()
            problem = f"its format is version {version}, and we read up to {len(MIGRATIONS)}; upgrade harness-canary"
            raise ProbeError(f"{self.folder / FILE_NAME}: {problem}", elsewhere)

    def _migrate(self) -> None:
        with self.writing():  # The version is read inside, since another probe may be doing the same.
            for script in MIGRATIONS[self._version() :]:
                for statement in script.split(";"):
                    self._db.execute(statement)
            self._db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """All of it is stored, or none."""
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    def rows(self, query: str, *values: object) -> list[Table]:
        with self._lock:
            return [dict(row) for row in self._db.execute(query, values)]

    def get(self, kind: Kind, wanted: str) -> Table:
        if not (found := self.rows(f"SELECT * FROM {kind} WHERE id = ?", wanted)):
            _, noun, lister = _KINDS[kind]
            raise ProbeError(f"there is no {noun} {wanted!r}", Next("See those that exist.", lister), status=404)
        return found[0]

    def create(self, kind: Kind, /, **fields: object) -> Table:
        new = f"{_KINDS[kind][0]}_{os.urandom(6).hex()}"
        self.insert(kind, id=new, **fields)
        return self.get(kind, new)

    def insert(self, table: str, **fields: object) -> None:
        fields["createdAt"] = stamp()
        columns, marks = ", ".join(fields), ", ".join("?" for _ in fields)
        with self.writing():
            self._db.execute(f"INSERT INTO {table} ({columns}) VALUES ({marks})", [*fields.values()])

    def update(self, kind: Kind, wanted: str, /, **fields: object) -> Table:
        assignments = ", ".join(f"{name} = ?" for name in fields)
        with self.writing():
            self._db.execute(f"UPDATE {kind} SET {assignments} WHERE id = ?", [*fields.values(), wanted])
        return self.get(kind, wanted)

    def add_logs(self, logs: Sequence[Log]) -> None:
        with self.writing():
            for execution, count in Counter(log.execution for log in logs).items():
                if (total := self.get("executions", execution)["logCount"] + count) > LOGS_MAX:
                    another = Next("Log less, to a new execution.", "execution_create")
                    raise ProbeError(f"{execution} would have over {LOGS_MAX} logs", another, status=413)
                self._db.execute("UPDATE executions SET logCount = ? WHERE id = ?", (total, execution))
            self._db.executemany("INSERT INTO logs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", logs)
