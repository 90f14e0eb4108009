"""What a simulated harness has written, and the snapshot that the runner would take of it."""

from pathlib import Path

import msgspec

from canary.history import Call, Fetched, History, Line, Moment, Snapshot
from canary.history.screen import find_blocks
from canary.runplan.core.messages import Write
from canary.runplan.core.records import codec
from canary.runplan.core.records.state import Run
from canary.runplan.core.settlement import settle
from canary.runplan.core.views.projections import View

RUNS, RUN_ID = ".runplan", "sim"
JOURNAL = f"{RUNS}/{RUN_ID}/journal.jsonl"


class Disk:
    def __init__(self) -> None:
        self.journal: list[bytes] = []
        self.torn = b""
        self.files: dict[str, str] = {}

    def write(self, effect: Write) -> None:
        self.files[effect.path] = effect.text if effect.fresh else self.files.get(effect.path, "") + effect.text

    def save(self, folder: Path) -> None:
        files = {name: text.encode(errors="replace") for name, text in self.files.items()}
        for name, data in {**files, JOURNAL: self._journal_file()}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)

    def _journal_file(self) -> bytes:
        return b"".join(self.journal) + self.torn

    def fold(self) -> Run:
        run = Run(id=RUN_ID)
        self._replay(run)
        return run

    def _replay(self, into: Run | View) -> None:
        for line in self.journal:
            if record := codec.decode(line):
                into.apply(record)

    def snapshot(self, history: History, at: Moment, lines: list[Line], calls: list[Call], live: bool) -> Snapshot:
        """A live harness is asked for one transcript of each call, and for its status, as over HTTP."""
        blocks = find_blocks(history.profile.terminal.block or "", lines)
        paths = [path for block in blocks if (path := block.fields.get("logPath"))]
        logs = {path: Fetched(path, self.files.get(path)) for path in paths}
        by_task: dict[str, list[Fetched]] = {}
        for path, text in self.files.items():
            if path.endswith(".log"):
                by_task.setdefault(path.split("/")[-2], []).append(Fetched(path, text))
        transcripts = {}
        for call in calls:
            own = by_task.get(call.task_id or "", [])
            latest = [log for log in own if log.where.endswith(f"-{call.phase}.log")][-1:] if live else own
            transcripts[call.task_id or ""] = latest
        journals = [Fetched(JOURNAL, self._journal_file().decode(errors="replace"))]
        if not live:
            return Snapshot(at, lines, journals, transcripts, logs)
        self._replay(view := View(Run(id=RUN_ID)))
        status, usage = (msgspec.json.encode(body).decode() for body in (settle(view.run, alive=True), view.usage()))
        return Snapshot(at, lines, journals, transcripts, logs, Fetched("status", status), Fetched("usage", usage))
