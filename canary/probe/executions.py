"""The MCP tools that make, end, list and compare executions, and read their logs."""

import threading
from typing import Annotated, Literal

from msgspec import Meta

from canary.probe import compare, logs
from canary.probe.contract import EXECUTION_VARIABLE, URL_VARIABLE
from canary.probe.replies import Next, ProbeError, Table
from canary.probe.state import Probe
from canary.probe.store import Level, Origin, Store, stamp
from canary.probe.tool import Count, Id, Lister, ProbeTool, Text, Title

_COMPARED_LOGS_MAX = 20_000  # Of each execution.
_COMPARED_MAX = 10  # On each side.
_TRUSTED_MIN = 2  # On each side. A single execution cannot show which of its lines vary anyway.
_SESSION_RUNS_MAX = 200  # The latest of a session, among which both sides are looked for.


def shown(execution: Table) -> Table:
    return {name: value for name, value in execution.items() if name != "owner"}


def environment_of(probe: Probe, execution: str) -> dict[str, str]:
    return {URL_VARIABLE: probe.start().url, EXECUTION_VARIABLE: execution}


def begin(probe: Probe, session_id: str | None, **fields: object) -> str:
    if session_id is not None:
        probe.store().get("sessions", session_id)
    return str(probe.store(writes=True).create("executions", sessionId=session_id, status="running", **fields)["id"])


class ExecutionCreate(ProbeTool):
    """Make an execution for a program that you start, or that is running already. It posts its events with this id."""

    session_id: Id | None = None
    label: Title | None = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        execution = begin(probe, self.session_id, label=self.label, kind="manual")
        return {"executionId": execution, "env": environment_of(probe, execution)}


class ExecutionEnd(ProbeTool):
    """End an execution that execution_create made, with its outcome, which execution_compare needs."""

    execution_id: Id
    status: Literal["passed", "failed", "ended"] = "ended"
    note: Text | None = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        execution = probe.store().get("executions", self.execution_id)
        if execution["kind"] != "manual" and execution["status"] == "running":
            see = Next("See how it stands.", "execution_list")
            raise ProbeError("execution_run is still running it, and will end it", see)
        note, ended_at = self.note or execution["note"], execution["endedAt"] or stamp()
        store = probe.store(writes=True)
        ended = store.update("executions", self.execution_id, status=self.status, note=note, endedAt=ended_at)
        return {"execution": shown(ended)}


class ExecutionList(Lister):
    """List executions, newest first."""

    session_id: Id | None = None
    status: (
        Literal["running", "passed", "failed", "timeout", "cancelled", "skipped", "error", "lost", "ended"] | None
    ) = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        rows = self.rows(probe, "executions", sessionId=self.session_id, status=self.status)
        return self.paged("executions", list(map(shown, rows)))


class ExecutionGetLogs(ProbeTool):
    """A page of an execution's logs, in the order in which they were stored. Pass `nextCursor` back as `cursor`.

    `origin` is probe for instrumentation, stdout or stderr for a command, and the others for a canary case.
    `search` looks in message and data, and `source` in the source, for this text in any ASCII letter case.
    """

    execution_id: Id
    hypothesis_id: Id | None = None
    level: Level | None = None
    origin: Origin | None = None
    source: Title | None = None
    search: Title | None = None
    newest_first: bool = False
    cursor: Count | None = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 100

    def run(self, probe: Probe, _: threading.Event) -> Table:
        store = probe.store()
        execution = store.get("executions", self.execution_id)
        indexed = {"hypothesisId": self.hypothesis_id, "level": self.level, "origin": self.origin}
        searched = {"source": self.source, "message data": self.search}
        equal, holding = ({name: value for name, value in given.items() if value} for given in (indexed, searched))
        found = logs.read_page(store, self.execution_id, equal, holding, self.cursor, self.newest_first, self.limit)
        return {"status": execution["status"], "logCount": execution["logCount"], **found}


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
        passing, failing = sides = self._sides(store)
        reply: Table = {"passing": [one["id"] for one in passing], "failing": [one["id"] for one in failing]}
        reply |= compare.compare(self._lines_of(store, passing), self._lines_of(store, failing))
        if any(one["logCount"] > _COMPARED_LOGS_MAX for side in sides for one in side):
            reply["cut"] = f"Only the first {_COMPARED_LOGS_MAX} logs of each execution were compared."
        if min(map(len, sides)) < _TRUSTED_MIN:
            reply["warning"] = "With one execution on a side, a difference may be chance. Repeat it, and compare more."
        if not (first := reply["firstDifference"]):
            log_more = Next("Log more where the hypotheses part ways.", "instrumentation_get_contract")
            return {**reply, "next_actions": [log_more]}
        log = first["failing"] or first["passing"]
        around = {"executionId": log["executionId"], "cursor": max(0, log["logId"] - 6), "limit": 20}
        return {**reply, "next_actions": [Next("Read what surrounds it.", "execution_get_logs", around)]}

    def _lines_of(self, store: Store, side: list[Table]) -> list[compare.Lines]:
        earliest = f"SELECT * FROM logs WHERE execution = ? ORDER BY id LIMIT {_COMPARED_LOGS_MAX}"
        query = f"SELECT * FROM ({earliest}) ORDER BY atMs, id"
        return [compare.lines_of(store.rows(query, one["id"]), self.ignore) for one in side]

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
    return [one for one in executions if one["kind"] == "manual" or _ran_the_same(one, executions[0])]


def _ran_the_same(one: Table, other: Table) -> bool:
    return (one["what"], one["label"]) == (other["what"], other["label"])
