"""An execution that is a command: each line of its stdout and stderr becomes a log, while it runs."""

import json
import os
import selectors
import subprocess
import threading
import time
from pathlib import Path

from canary.probe.ingest import MESSAGE_CHARS_MAX
from canary.probe.replies import Table
from canary.probe.store import Log, Origin, Store
from canary.runner.processes.interpreter import python_command

LINES_MAX = 100_000
_TAIL_LINES = 200  # Kept beyond that limit: a program's last words tell the most.
_LINE_BYTES_KEPT = 4 * (MESSAGE_CHARS_MAX + 1)  # Enough to see that a line is too long, at four bytes a character.


class _Lines:
    def __init__(self, store: Store, execution: str) -> None:
        self._store = store
        self._execution = execution
        self._held: dict[Origin, bytes] = {"stdout": b"", "stderr": b""}
        self._tail: list[Log] = []
        self._count = 0

    def feed(self, origin: Origin, data: bytes) -> None:
        """Empty data is the stream's end."""
        *lines, rest = (self._held[origin] + data).split(b"\n")
        self._held[origin] = rest[:_LINE_BYTES_KEPT]
        if rest and not data:
            lines.append(rest)
        room, now_ms = max(0, LINES_MAX - self._count), time.time_ns() // 1_000_000
        self._count += len(lines)

        def logs(some: list[bytes]) -> list[Log]:
            return [Log(self._execution, now_ms, origin, "info", _text(line)) for line in some]

        if lines[:room]:
            self._store.add_logs(logs(lines[:room]))
        self._tail = [*self._tail, *logs(lines[room:][-_TAIL_LINES:])][-_TAIL_LINES:]

    def close(self) -> str | None:
        self._store.add_logs(self._tail)
        lost = self._count - LINES_MAX - len(self._tail)
        return f"{lost} lines of output were left out, after the first {LINES_MAX}" if lost > 0 else None


def _text(line: bytes) -> str:
    text = line.removesuffix(b"\r").decode(errors="replace")
    return text if len(text) <= MESSAGE_CHARS_MAX else f"{text[:MESSAGE_CHARS_MAX]}… [cut]"


def run_command(
    store: Store,
    execution: str,
    argv: list[str],
    cwd: Path,
    env: dict[str, str],
    seconds: float,
    cancelled: threading.Event,
) -> Table:
    """The fields that end the execution."""
    report, theirs = os.pipe()
    with open(report, "rb") as reports:
        try:
            supervisor = subprocess.Popen(
                python_command("-P", "-m", "canary.probe.supervisor", str(theirs)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs],
                start_new_session=True,
            )
        finally:
            os.close(theirs)
        with supervisor:
            assert supervisor.stdin
            supervisor.stdin.write(json.dumps([argv, str(cwd), env, seconds]).encode() + b"\n")
            supervisor.stdin.flush()
            lines = _Lines(store, execution)
            _capture(supervisor, lines, cancelled)
        ended = json.loads(reports.read() or '{"problem": "its supervisor was killed"}')
    notes = [lines.close(), ended.get("problem")]
    if leftovers := ended.get("leftovers"):
        notes.append(f"{leftovers} processes that it left were ended")
    if untraced := ended.get("untraced"):
        notes.append(f"this system does not show whether it left these running: {', '.join(untraced)}")
    if ended.get("stopped") == "timeout":
        notes.append(f"it was stopped after {seconds:g} s")
    return {"status": _status(ended), "exitCode": ended.get("code"), "note": "; ".join(filter(None, notes)) or None}


def _status(ended: Table) -> str:
    """`ended` is the supervisor's report."""
    if stopped := ended.get("stopped"):
        return str(stopped)
    if "problem" in ended:
        return "error"
    return "failed" if ended["code"] else "passed"


def _capture(supervisor: subprocess.Popen[bytes], lines: _Lines, cancelled: threading.Event) -> None:
    assert supervisor.stdin
    with selectors.DefaultSelector() as selector:
        for origin, pipe in (("stdout", supervisor.stdout), ("stderr", supervisor.stderr)):
            assert pipe
            selector.register(pipe, selectors.EVENT_READ, origin)
        while selector.get_map():
            if cancelled.is_set():
                supervisor.stdin.close()
            is_over = supervisor.poll() is not None  # A process that it could not find may hold the pipes.
            if not (ready := selector.select(0.05)) and is_over:
                return
            for key, _ in ready:
                lines.feed(key.data, data := os.read(key.fd, 1 << 16))
                if not data:
                    selector.unregister(key.fd)
