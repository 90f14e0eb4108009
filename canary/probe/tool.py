"""What an MCP tool is: a struct of its arguments, whose docstring describes it and whose `run` answers."""

import threading
from typing import Annotated

from msgspec import Meta, Struct

from canary.probe.replies import TEXT_CHARS_MAX, Table, page
from canary.probe.state import Probe
from canary.probe.store import Kind

Id = Annotated[str, Meta(max_length=64)]
Title = Annotated[str, Meta(pattern=r"\S", max_length=200)]
Text = Annotated[str, Meta(pattern=r"\S", max_length=TEXT_CHARS_MAX)]
Place = Annotated[str, Meta(pattern="^[^\0]+$", max_length=1000)]
Count = Annotated[int, Meta(ge=0, le=2**62)]


class ProbeTool(Struct, rename="camel", forbid_unknown_fields=True, kw_only=True):
    def run(self, probe: Probe, cancelled: threading.Event) -> Table:
        raise NotImplementedError


class Lister(ProbeTool, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=200)] = 50
    offset: Count = 0

    def rows(self, probe: Probe, kind: Kind, **wanted: str | None) -> list[Table]:
        """Newest first, with one more than the page holds."""
        given = {name: value for name, value in wanted.items() if value is not None}
        if session := given.get("sessionId"):
            probe.store().get("sessions", session)
        where = " AND ".join(["1", *(f"{name} = ?" for name in given)])
        query = f"SELECT * FROM {kind} WHERE {where} ORDER BY rowid DESC LIMIT ? OFFSET ?"
        return probe.store().rows(query, *given.values(), self.limit + 1, self.offset) if probe.has_data else []

    def paged(self, kind: Kind, rows: list[Table]) -> Table:
        taken, more = page(rows, self.limit)
        return {kind: taken, "nextOffset": self.offset + len(taken) if more else None}
