"""The MCP tools that keep an investigation: its session, its hypotheses, and its export."""

import json
import threading
from typing import Annotated, Literal

from msgspec import Meta

from canary.probe import export
from canary.probe.executions import shown
from canary.probe.replies import Next, ProbeError, Table
from canary.probe.state import Probe
from canary.probe.store import STATUS, Store, stamp
from canary.probe.tool import Id, Lister, ProbeTool, Text, Title
from canary.report import whole_file

Verdict = Literal["open", "confirmed", "refuted", "inconclusive"]


def _with_evidence(store: Store, hypothesis: Table) -> Table:
    query = "SELECT status, text, executionIds, createdAt FROM evidence WHERE hypothesisId = ? ORDER BY rowid"
    rows = store.rows(query, hypothesis["id"])
    entries = [{**row, "executionIds": json.loads(row["executionIds"])} for row in rows]
    return {**hypothesis, "evidence": entries}


def _whole(store: Store, session_id: str) -> Table:
    session = store.get("sessions", session_id)
    hypotheses, executions = (
        store.rows(f"SELECT * FROM {kind} WHERE sessionId = ? ORDER BY rowid", session_id)
        for kind in ("hypotheses", "executions")
    )
    return {
        "session": session,
        "hypotheses": [_with_evidence(store, one) for one in hypotheses],
        "executions": list(map(shown, executions)),
    }


class DebugSessionCreate(ProbeTool):
    """Begin an investigation. Say in `description` what was expected, and what happened."""

    title: Title
    description: Text | None = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        session = probe.store(writes=True).create(
            "sessions", title=self.title, description=self.description, status="open"
        )
        return {"sessionId": session["id"], "session": session}


class DebugSessionList(Lister):
    """List investigations, newest first."""

    status: Literal["open", "resolved"] | None = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        return self.paged("sessions", self.rows(probe, "sessions", status=self.status))


class DebugSessionGet(ProbeTool):
    """One investigation, with its hypotheses, their evidence, and its executions."""

    session_id: Id

    def run(self, probe: Probe, _: threading.Event) -> Table:
        return _whole(probe.store(), self.session_id)


class DebugSessionResolve(ProbeTool):
    """Close an investigation with its root cause, and the fix if there is one."""

    session_id: Id
    root_cause: Text
    fix: Text | None = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        hypotheses = _whole(probe.store(), self.session_id)["hypotheses"]
        fields = {"status": "resolved", "rootCause": self.root_cause, "fix": self.fix, "resolvedAt": stamp()}
        reply: Table = {"session": probe.store(writes=True).update("sessions", self.session_id, **fields)}
        if not any(hypothesis["status"] == "confirmed" for hypothesis in hypotheses):
            reply["warning"] = (
                "No hypothesis of this session is confirmed, so the record holds no evidence for that cause."
            )
        write_it_down = Next("Write it down.", "knowledge_base_export", {"sessionId": self.session_id})
        return {**reply, "next_actions": [write_it_down]}


class HypothesisCreate(ProbeTool):
    """Record a possible cause. `prediction` is what the logs will show if it is true, and not otherwise."""

    session_id: Id
    statement: Text
    prediction: Text | None = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        probe.store().get("sessions", self.session_id)
        fields = {"sessionId": self.session_id, "statement": self.statement, "prediction": self.prediction}
        hypothesis = probe.store(writes=True).create("hypotheses", status="open", **fields)
        return {"hypothesisId": hypothesis["id"], "hypothesis": hypothesis}


class HypothesisUpdate(ProbeTool):
    """Add evidence to a hypothesis, or change its status. To confirm or refute it takes evidence."""

    hypothesis_id: Id
    status: Verdict | None = None
    evidence: Text | None = None
    execution_ids: Annotated[list[Id], Meta(max_length=50)] = []

    def run(self, probe: Probe, _: threading.Event) -> Table:
        status = probe.store().get("hypotheses", self.hypothesis_id)["status"]
        store, status = probe.store(writes=True), self.status or status
        if self.evidence is None and (self.status in (None, "confirmed", "refuted") or self.execution_ids):
            again = {"hypothesisId": self.hypothesis_id, "status": status, "evidence": "What the logs show"}
            raise ProbeError("this takes `evidence`", Next("Say what was seen.", "hypothesis_update", again))
        cited = json.dumps([store.get("executions", wanted)["id"] for wanted in self.execution_ids])
        with store.writing():
            if self.evidence:
                store.insert(
                    "evidence", hypothesisId=self.hypothesis_id, status=status, text=self.evidence, executionIds=cited
                )
            return {"hypothesis": _with_evidence(store, store.update("hypotheses", self.hypothesis_id, status=status))}


class HypothesisList(Lister):
    """List hypotheses with their evidence, newest first."""

    session_id: Id | None = None
    status: Verdict | None = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        rows = self.rows(probe, "hypotheses", sessionId=self.session_id, status=self.status)
        return self.paged("hypotheses", [_with_evidence(probe.store(), row) for row in rows])


class KnowledgeBaseExport(ProbeTool):
    """Write an investigation as Markdown under .log-probe/knowledge-base/."""

    session_id: Id

    def run(self, probe: Probe, _: threading.Event) -> Table:
        from canary.execution.bundles.masked_case import masked_table
        from canary.runner.workspace.private_values import masker_in

        whole = masked_table(_whole(probe.store(), self.session_id), masker_in(probe.project))  # It gets committed.
        path = probe.folder / "knowledge-base" / export.file_name(whole["session"])
        text = export.markdown(**whole)
        try:
            whole_file.write(path, text.encode())
        except OSError as error:
            raise ProbeError(f"{path}: cannot write it: {error.strerror}", STATUS) from None
        return {"path": str(path), "markdown": text}
