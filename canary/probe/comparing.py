"""The tool that compares executions: which are on each side, and what to read next."""

import threading
from typing import Annotated

from msgspec import Meta

from canary.probe import compare
from canary.probe.replies import Next, ProbeError, Table
from canary.probe.state import Probe
from canary.probe.store import Store
from canary.probe.tool import Id, ProbeTool, Title

COMPARED_LOGS_MAX = 20_000  # Of each execution.
_COMPARED_MAX = 10  # On each side.
_TRUSTED_MIN = 2  # On each side. A single execution cannot show which of its lines vary anyway.
_SESSION_RUNS_MAX = 200  # The latest of a session, among which both sides are looked for.


class ExecutionCompare(ProbeTool):
    """Line passing and failing executions up, ignoring times and ids, and name the first real difference.

    Give `executionIds`, or a `sessionId` for its latest runs of what it ran last. Those that passed are one side, and
    those that failed or timed out the other; two with no such split are compared as they are. `ignore` lists keys of
    data, origins, sources or parts of messages that do not matter.
    """

    execution_ids: Annotated[list[Id], Meta(max_length=2 * _COMPARED_MAX)] = []
    session_id: Id | None = None
    ignore: Annotated[list[Title], Meta(max_length=50)] = []

    def run(self, probe: Probe, _: threading.Event) -> Table:
        store = probe.store()
        sides = self._sides(store)
        earliest = f"SELECT * FROM logs WHERE execution = ? ORDER BY id LIMIT {COMPARED_LOGS_MAX}"
        query = f"SELECT * FROM ({earliest}) ORDER BY atMs, id"
        passing, failing = (
            [compare.lines_of(store.rows(query, one["id"]), self.ignore) for one in side] for side in sides
        )
        reply: Table = {
            name: [one["id"] for one in side] for name, side in zip(("passing", "failing"), sides, strict=True)
        }
        reply |= compare.compare(passing, failing)
        if any(one["logCount"] > COMPARED_LOGS_MAX for side in sides for one in side):
            reply["cut"] = f"Only the first {COMPARED_LOGS_MAX} logs of each execution were compared."
        if min(map(len, sides)) < _TRUSTED_MIN:
            reply["warning"] = "With one execution on a side, a difference may be chance. Repeat it, and compare more."
        if not (first := reply["firstDifference"]):
            return {
                **reply,
                "next_actions": [Next("Log more where the hypotheses part ways.", "instrumentation_get_contract")],
            }
        log = first["failing"] or first["passing"]
        around = {"executionId": log["executionId"], "cursor": max(0, log["logId"] - 6), "limit": 20}
        return {**reply, "next_actions": [Next("Read what surrounds it.", "execution_get_logs", around)]}

    def _sides(self, store: Store) -> tuple[list[Table], list[Table]]:
        executions = [store.get("executions", wanted) for wanted in dict.fromkeys(self.execution_ids)]
        if self.session_id is not None and not executions:
            executions = _latest_alike(store, self.session_id)
        passing = [one for one in executions if one["status"] == "passed"][:_COMPARED_MAX]
        failing = [one for one in executions if one["status"] in ("failed", "timeout")][:_COMPARED_MAX]
        if passing and failing:
            return passing, failing
        if len(executions) == len(self.execution_ids) == 2:
            return executions[:1], executions[1:]
        listed = {"sessionId": self.session_id} if self.session_id else {}
        raise ProbeError(
            f"a comparison needs both outcomes, and of these {len(passing)} passed and {len(failing)} failed",
            Next("Choose others, or make more with execution_run's `repeat`.", "execution_list", listed),
        )


def _latest_alike(store: Store, session_id: str) -> list[Table]:
    """The session's runs of what it ran last, newest first. Nobody knows what a manual one ran, so each counts."""
    store.get("sessions", session_id)
    query = f"SELECT * FROM executions WHERE sessionId = ? ORDER BY rowid DESC LIMIT {_SESSION_RUNS_MAX}"
    executions = store.rows(query, session_id)
    return [
        one
        for one in executions
        if (one["what"], one["label"]) == (executions[0]["what"], executions[0]["label"]) or one["kind"] == "manual"
    ]
