"""The journal file: one writer, one write a record, and readers that follow it from where they stopped."""

import contextlib
import fcntl
import math
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from canary.runplan.core.errors import RunplanError
from canary.runplan.core.records import codec
from canary.runplan.core.records import events as ev
from canary.runplan.core.text import decode_text

LINE_BYTES_MAX = 16 << 20
_BLOCK_BYTES = 1 << 17
_LOCK_WAIT_S = 0.5  # A reader holds the lock for an instant, to see whether anyone writes.

# An fsync costs 200 times a write, so only what must outlive a power cut pays it.
_DURABLE = (ev.TaskQuarantined, ev.TaskDone, ev.ApprovalEvent, ev.RunFinished, ev.AttemptFailed)


class Journal:
    """The writer. It holds a lock that the kernel frees when the process dies, however it dies."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        deadline = time.monotonic() + _LOCK_WAIT_S
        while not try_lock(self._fd, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                os.close(self._fd)
                raise RunplanError(f"run {path.parent.name} is still going", "Wait for it to end, or stop it first.")
            time.sleep(0.01)

    def drop_torn_line(self, whole_bytes: int) -> int:
        """Move what follows the last whole record aside, so that the next one is not glued to it."""
        with self.path.open("rb") as file:
            file.seek(whole_bytes)
            torn = file.read()
        if torn:
            with self.path.with_suffix(".torn").open("ab") as aside:
                aside.write(torn + b"\n")
            os.ftruncate(self._fd, whole_bytes)
        return len(torn)

    def append(self, record: ev.Event) -> None:
        line = codec.encode(record)
        try:
            while line:
                line = line[os.write(self._fd, line) :]
            if isinstance(record, _DURABLE):
                _write_through(self._fd)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path)) from None

    def close(self) -> None:
        os.close(self._fd)


def _write_through(fd: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's own cache, and it takes another call to get it out of that."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        with contextlib.suppress(OSError):  # Not every file system has it.
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
    os.fsync(fd)


def has_writer(path: Path) -> bool:
    with path.open("rb") as file:
        return not try_lock(file.fileno(), fcntl.LOCK_SH)


def try_lock(fd: int, mode: int) -> bool:
    try:
        fcntl.flock(fd, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Follower:
    """Reads each whole line once. A last line without its newline is being written, or was torn: it is left."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self.path = path
        self.offset = offset
        self._lines = 0

    def lines(self, before: float = math.inf) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            while (line := file.readline(LINE_BYTES_MAX)).endswith(b"\n"):
                yield line
                self.offset += len(line)
                self._lines += 1
                if self.offset >= before:
                    return
            if len(line) == LINE_BYTES_MAX:
                raise self._damaged(f"a line is over {LINE_BYTES_MAX >> 20} MiB")

    def records(self, before: float = math.inf) -> Iterator[ev.Event]:
        for line in self.lines(before):
            try:
                record = codec.decode(line)
            except ValueError as error:
                record = self._decode_edited(line, error)
            if record is not None:
                yield record

    def batches(self) -> Iterator[Iterable[ev.Event]]:
        """The same records, for a caller that does not ask where each begins."""
        with self.path.open("rb") as file:
            while block := os.pread(file.fileno(), _BLOCK_BYTES, self.offset):
                whole = block[: block.rfind(b"\n") + 1]
                if records := codec.decode_all(whole):
                    self.offset, self._lines = self.offset + len(whole), self._lines + len(records)
                    yield records
                    continue
                began = self.offset
                yield self.records(before=began + len(block))
                if self.offset == began:
                    return

    def _decode_edited(self, line: bytes, error: ValueError) -> ev.Event | None:
        """An editor may have added a byte-order mark or a blank line."""
        try:
            bare = decode_text(line).encode().strip()
            return codec.decode(bare) if bare else None
        except ValueError:
            raise self._damaged(str(error)) from None

    def _damaged(self, problem: str) -> RunplanError:
        place = f"{self.path}:{self._lines + 1}"
        return RunplanError(f"{place}: not a journal record: {problem}", "Restore the journal, or remove that line.")
