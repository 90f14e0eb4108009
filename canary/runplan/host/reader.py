"""Keeps one run's view up to date with its journal: each record is folded once, however often the view is asked for."""

import bisect
import contextlib
import itertools
import threading
from array import array
from collections.abc import Iterator
from typing import Any

import msgspec

from canary.runplan.core.records.events import Event
from canary.runplan.core.records.state import Run
from canary.runplan.core.text import decode_text
from canary.runplan.core.views.projections import View
from canary.runplan.host.journal import Follower, has_writer
from canary.runplan.host.runs import RunFolder

_INDEX_EVERY = 256


class RunReader:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._view = View(Run(id=folder.id))
        self._follower = Follower(folder.journal)
        self._lock = threading.Lock()
        self._seqs, self._offsets = array("q", [0]), array("q", [0])  # Where to start reading for a given seq.

    @contextlib.contextmanager
    def current(self) -> Iterator[tuple[View, bool]]:
        """The view, which holds still meanwhile, and whether runplan is alive to add to it."""
        with self._lock:
            alive = has_writer(self.folder.journal)  # Asked first: a run that ends meanwhile must not read as dead.
            began = self._follower.offset
            for records in self._follower.batches():
                self._fold(iter(records), began)
                began = self._follower.offset
            yield self._view, alive

    def _fold(self, records: Iterator[Event], offset: int) -> None:
        if first := next(records, None):
            if first.seq >= self._seqs[-1] + _INDEX_EVERY:
                self._seqs.append(first.seq)
                self._offsets.append(offset)
            self._view.apply(first)
        for record in records:
            self._view.apply(record)

    def events(self, since: int, limit: int) -> tuple[list[dict[str, Any]], bool]:
        """Up to `limit` records after seq `since`, of any kind; and whether no more can come after them."""
        with self.current() as (view, alive):
            offset = self._offsets[bisect.bisect_right(self._seqs, since) - 1]
            over = view.run.finished or not alive
        records = list(itertools.islice((r for r in self._from(offset) if r["seq"] > since), limit))
        with self._lock:
            for record in records:
                if record.get("tools") and self._is_superseded(record["taskId"], record["attemptId"]):
                    record["tools"] = None
        return records, over and len(records) < limit

    def _is_superseded(self, task_id: str, attempt_id: str) -> bool:
        attempt = self._view.attempts.get((task_id, attempt_id))
        return attempt is not None and attempt.superseded

    def _from(self, offset: int) -> Iterator[dict[str, Any]]:
        seq = 0
        for line in Follower(self.folder.journal, offset).lines():
            if bare := decode_text(line).strip():
                record = msgspec.json.decode(bare)
                seq = record["seq"] = record["seq"] if isinstance(record.get("seq"), int) else seq + 1
                record["taskId"] = record.get("taskId") or record.get("task")
                record.setdefault("attemptId", None)
                yield record
