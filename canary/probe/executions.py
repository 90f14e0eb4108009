"""The tools that make, end and list executions, and read their logs."""

import threading
from typing import Annotated, Literal

from msgspec import Meta

from canary.probe import logs
from canary.probe.contract import EXECUTION_VARIABLE, URL_VARIABLE
from canary.probe.replies import Next, ProbeError, Table
from canary.probe.state import Probe
from canary.probe.store import Level, Origin, stamp
from canary.probe.tool import Count, Id, Lister, ProbeTool, Text, Title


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
            raise ProbeError(
                "execution_run is still running it, and will end it", Next("See how it stands.", "execution_list")
            )
        fields = {
            "status": self.status,
            "note": self.note or execution["note"],
            "endedAt": execution["endedAt"] or stamp(),
        }
        return {"execution": shown(probe.store(writes=True).update("executions", self.execution_id, **fields))}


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
