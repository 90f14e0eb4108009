"""`tools-listed`: the engine records the tools that each attempt really had, and says when an MCP server is dead."""

import json
import re
from collections.abc import Iterator

from canary.checks.common import at, combine, hold_ended, no_hold, on_screen, screen_end, snapshots_after
from canary.checks.records import Record, at_path, picks, records_of, texts_of
from canary.model.finding import Finding
from canary.model.history import Call, History, Listing
from canary.model.plain import plain

_BAD_NEWS = re.compile(r"fail|error|dead|died|exited|without|unavailable|(can|could|did) ?n.?[ot]", re.IGNORECASE)
_UNKEPT = ("inputSchema", "canary-schema-token")


def tools_listed(history: History) -> Finding:
    findings = []
    for call in history.calls if history.mcp_servers else ():
        for name in (name for name in call.unattached if name in history.mcp_servers):
            advice = "Pass each of the profile's `mcp_servers` to the agent, with --mcp-config or -c mcp_servers."
            findings.append(Finding.failed(f"the agent of {call.task_id} was not given {name}", advice=advice))
        # What an agent heard as the engine was stopped may not have reached it.
        if not any(call.started < acted.at and not (call.ended and call.ended < acted.at) for acted in history.acts):
            for listing in {listing.server: listing for listing in call.listings}.values():
                findings.append((_said if listing.tools is None else _recorded)(history, call, listing))
    return combine(findings, "no agent talked to an MCP server")


def _said(history: History, call: Call, listing: Listing) -> Finding:
    if history.mcp_servers.get(listing.server):
        advice = "Pass its command on unchanged. If that is so, see whether the command starts by hand."
        return Finding.failed(
            f"the agent of {call.task_id} could not reach {listing.server}, a sound server", advice=advice
        )
    snapshots = snapshots_after(history, listing.at)
    if not (snapshot := snapshots[-1] if snapshots else history.last_snapshot):
        return no_hold(history, f"after {listing.server} failed")
    named = (line for line in snapshot.lines if line.at > call.started and listing.server in plain(line.text))
    if said := [line for line in named if _BAD_NEWS.search(line.text)]:
        passed = Finding.passed(f"the failure of {listing.server} was said live", [on_screen(said[0])])
        return passed if snapshots else no_hold(history, f"after {listing.server} failed")
    evidence = [
        at(listing.at, f"{listing.server} failed for {call.task_id}"),
        *screen_end(snapshot),
        hold_ended(snapshot),
    ]
    advice = "Say it yourself: neither real CLI does."
    return Finding.failed(
        f"nothing was said of the dead server {listing.server}", evidence[: None if snapshots else -1], advice
    )


def _recorded(history: History, call: Call, listing: Listing) -> Finding:
    journal, whose = history.profile.journal, f"{listing.server} for {call.task_id}"
    if not (journal and journal.tools):
        return Finding.skipped("the profile has no journal.tools")
    snapshot = history.last_snapshot or next(reversed(snapshots_after(history, listing.at)), None)
    if snapshot is None:
        return no_hold(history, f"after {whose} was listed")
    fields = journal.tools
    records = [
        record
        for record in records_of(texts_of(snapshot))
        if picks(fields.record, record)
        and at_path(record, fields.server) == listing.server
        and (journal.task_id is None or at_path(record, journal.task_id) == call.task_id)
    ]
    lists = sum(
        c.task_id == call.task_id and any(one.server == listing.server for one in c.listings) for c in history.calls
    )
    if len(records) < (1 if history.acts else lists):
        return Finding.failed(
            f"the journal has {len(records)} catalogues of {whose}, which was listed in {lists} attempts"
        )
    for problem in (problem for record in records for problem in _untrue(history, record, listing.tools or [])):
        return Finding.failed(
            f"the catalogue of {whose} {problem}", advice="Record every page of the agent's own list."
        )
    return Finding.passed(f"the {len(listing.tools or ())} tools of {whose} were recorded")


def _untrue(history: History, record: Record, tools: list[tuple[str, str]]) -> Iterator[str]:
    assert history.profile.journal
    fields, truth = history.profile.journal.tools, dict(tools)
    assert fields
    listed = at_path(record, fields.tools)
    kept = (
        {str(at_path(tool, "name")): at_path(tool, "description") for tool in listed}
        if isinstance(listed, list)
        else {}
    )
    if (count := at_path(record, fields.count)) != len(tools):
        yield f"counts {count} tools, not {len(tools)}"
    if list(kept) != (first := sorted(truth)[: fields.tools_max]):
        yield f"holds {len(kept)} tools, which are not the first {len(first)} by name, in order"
    if bool(at_path(record, fields.truncated)) != (len(kept) < len(tools)):
        yield f"holds {len(kept)} of {len(tools)} tools, and its marker says otherwise"
    for name, description in kept.items():
        start = truth.get(name, "").encode(errors="replace")[: fields.description_bytes_max].decode(errors="ignore")
        if (description or "") not in (start, f"{start}…"):
            yield f"has a description of {name} that is not the real one, up to its limit"
    if any(word in json.dumps(record) for word in _UNKEPT if not any(word in text for text in truth.values())):
        yield "holds a schema"
