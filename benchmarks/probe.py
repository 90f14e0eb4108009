"""The probe's ingest against bare SQLite inserts, and a page of logs out of a million."""

import functools
import json
import sqlite3
import threading
import time

import requests

from benchmarks.common import medians_ms, scratch
from canary.probe.server import call
from canary.probe.state import Probe

BATCHES, BATCH = 2000, 500


def main() -> None:
    with scratch() as folder, requests.Session() as session:
        session.trust_env = False
        probe = Probe()
        url = f"{probe.start(str(folder)).url}/ingest"
        execution = call(probe, "execution_create", {}, threading.Event())[0]["executionId"]
        event = {"executionId": execution, "message": "cache key", "source": "cart.py:88", "hypothesisId": "hyp_1"}
        events = [{**event, "data": {"key": f"route:/{number}"}} for number in range(BATCH)]
        body = json.dumps(events)
        began = time.perf_counter()
        for _ in range(BATCHES):
            session.post(url, data=body).raise_for_status()
        ours = time.perf_counter() - began

        bare = sqlite3.connect(folder / "bare")
        bare.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE t (a, b, c, d, e)")
        began = time.perf_counter()
        for _ in range(BATCHES // 10):
            with bare:
                bare.executemany(
                    "INSERT INTO t VALUES (?, ?, ?, ?, ?)", [[*map(str, e.values())] for e in json.loads(body)]
                )
        floor = (time.perf_counter() - began) * 10
        print(f"ingest: {BATCHES * BATCH / ours:,.0f} events a second; {ours / floor:.1f} times bare inserts")

        pages: dict[str, dict[str, object]] = {
            "first": {},
            "last": {"cursor": BATCHES * BATCH - 100},
            "a level that none has": {"level": "error"},
            "two filters": {"hypothesisId": "hyp_1", "level": "error"},
            "a text that none has": {"search": "absent"},
        }
        for name, filters in pages.items():
            read = functools.partial(
                call, probe, "execution_get_logs", {"executionId": execution, **filters}, threading.Event()
            )
            assert not read()[1]
            print(f"a page of {BATCHES * BATCH:,} logs, {name}: {medians_ms(5, read)[0]:.1f} ms")
        probe.stop()
