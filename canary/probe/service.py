"""The MCP tools about the probe itself: its ingest server, its contract and its guide."""

import threading
from typing import Annotated, Literal, get_args

from msgspec import Meta

from canary.probe import contract
from canary.probe.contract import Stage, guide
from canary.probe.replies import Table
from canary.probe.state import Probe
from canary.probe.tool import Id, Place, ProbeTool


def _status(probe: Probe) -> Table:
    if (ingest := probe.ingest) is None:
        return {"running": False, "dataDir": str(probe.folder)}
    counts = {"eventsAccepted": ingest.accepted, "requestsRefused": ingest.refused, "lastRefusal": ingest.last_refusal}
    return {
        "running": True,
        "url": ingest.url,
        "ingestUrl": f"{ingest.url}/ingest",
        "dataDir": str(probe.folder),
        **counts,
    }


class ProbeServerStart(ProbeTool):
    """Start the server that takes events, on loopback. `dataDir` is the project's folder, which gets a .log-probe/."""

    data_dir: Place | None = None
    port: Annotated[int, Meta(ge=0, le=65535)] = 0

    def run(self, probe: Probe, _: threading.Event) -> Table:
        probe.start(self.data_dir, self.port)
        return _status(probe)


class ProbeServerStop(ProbeTool):
    """Stop the server that takes events. All that it has stored stays."""

    def run(self, probe: Probe, _: threading.Event) -> Table:
        return {"wasRunning": probe.stop(), **_status(probe)}


class ProbeServerStatus(ProbeTool):
    """Whether the server runs, where the data is, and why it last refused an event."""

    def run(self, probe: Probe, _: threading.Event) -> Table:
        return _status(probe)


class InstrumentationGetContract(ProbeTool):
    """What to post and where, with fire-and-forget snippets to paste. With `executionId`, they name that execution."""

    language: Literal["python", "javascript", "shell"] | None = None
    execution_id: Id | None = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        if self.execution_id is not None:
            probe.store().get("executions", self.execution_id)
        url = probe.start().url
        snippets = contract.snippets(url, self.execution_id, self.language)
        return {"ingestUrl": f"{url}/ingest", "event": contract.EVENT, "rules": contract.RULES, "snippets": snippets}


class DebugWorkflowGuide(ProbeTool):
    """How to go from a symptom to a confirmed cause: the whole method, or one stage. Read it first."""

    stage: Stage | None = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        return {"guide": guide(self.stage), "stages": list(get_args(Stage))}
