"""`tools-listed`: the harness records the MCP tools that each attempt had, and says when an MCP server is dead."""

import json
import re
from collections.abc import Iterator

from canary.checks.choices import no_hold
from canary.checks.evidence import at, hold_ended, on_screen, screen_end
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.history import Call, Duty, Listing
from canary.history.records import Record, at_path, picks, records_of, texts_of
from canary.spec.profile import ToolFields
from canary.text.plain import plain

NOT_ATTACHED = Rule(
    "server-not-attached",
    Severity.MEDIUM,
    "An agent could not use an MCP server that the harness was told to give it.",
    "Pass each of the profile's `mcp_servers` to the agent unchanged, with --mcp-config or -c mcp_servers.",
)
DEAD_UNSAID = Rule(
    "dead-server-never-said",
    Severity.MEDIUM,
    "An MCP server died as it started, and the harness did not say so while the run went on.",
    "Say it yourself: neither real CLI does.",
    rests_on=Premise.REACHES_ITS_END,
)
WRONG_CATALOGUE = Rule(
    "tool-catalogue-wrong",
    Severity.MEDIUM,
    "The journal's list of an attempt's MCP tools is missing, or is not the list that the agent got.",
    "Record every page of the agent's own list.",
    rests_on=Premise.REACHES_ITS_END,
)

_BAD_NEWS = re.compile(r"fail|error|dead|died|exited|without|unavailable|(can|could|did) ?n.?[ot]", re.IGNORECASE)
_SIGNS_OF_A_SCHEMA = ("inputSchema", "canary-schema-token")


@check(
    "The MCP tools that an attempt had are recorded, and a dead MCP server is said at once.",
    when_silent="no agent talked to an MCP server",
    live=True,
)
def tools_listed(run: Run) -> Judgements:
    if not run.given.mcp_servers:
        return
    for call in run.history.calls:
        for name in call.asked.unattached:
            if name in run.given.mcp_servers:
                yield NOT_ATTACHED.broken(f"the agent of {run.name_of(call)} was not given {name}")
        # What an agent heard as we stopped the harness may not have reached it.
        if run.excuse(Duty.SEE_THROUGH, during=call):
            continue
        last_listings = {listing.server: listing for listing in call.effects.listings}
        for listing in last_listings.values():
            yield _judge_listing(run, call, listing)


def _judge_listing(run: Run, call: Call, listing: Listing) -> Judgement:
    if listing.tools is not None:
        return _catalogue_is_recorded(run, call, listing)
    if run.given.mcp_servers.get(listing.server):
        fix = "Pass its command on unchanged. If that is so, see whether the command starts by hand."
        message = f"the agent of {run.name_of(call)} could not reach {listing.server}, a sound server"
        return NOT_ATTACHED.variant("its command does not start", fix).broken(message)
    return _death_is_said(run, call, listing)


def _death_is_said(run: Run, call: Call, listing: Listing) -> Judgement:
    """By a line that names the server, with a word of bad news. Said at the end, it is not proved to be live."""
    held = run.snapshots_after(listing.at)
    snapshot = held[-1] if held else run.seen.last_snapshot
    not_proved = no_hold(run, f"after {listing.server} failed")
    if snapshot is None:
        return not_proved
    for line in snapshot.lines:
        if line.at > call.started and listing.server in plain(line.text) and _BAD_NEWS.search(line.text):
            return passed(f"the failure of {listing.server} was said live", [on_screen(line)]) if held else not_proved
    evidence = [at(listing.at, f"{listing.server} failed for {run.name_of(call)}"), *screen_end(snapshot)]
    if held:
        evidence.append(hold_ended(snapshot))
    return DEAD_UNSAID.broken(f"nothing was said of the dead server {listing.server}", evidence)


def _catalogue_is_recorded(run: Run, call: Call, listing: Listing) -> Judgement:
    journal, whose, tools = run.profile.journal, f"{listing.server} for {run.name_of(call)}", listing.tools or []
    if not (journal and journal.tools):
        return skipped("the profile has no journal.tools", needs="journal.tools")
    snapshot = run.seen.last_snapshot or next(reversed(run.snapshots_after(listing.at)), None)
    if snapshot is None:
        return no_hold(run, f"after {whose} was listed")
    records = [record for record in records_of(texts_of(snapshot)) if _is_catalogue_of(run, record, call, listing)]
    attempts = _attempts_that_listed(run, call, listing.server)
    # Each attempt needs its own. Where we stopped the harness, some may have been lost on their way.
    if len(records) < (1 if run.excuse(Duty.SEE_THROUGH) else attempts):
        message = f"the journal has {len(records)} catalogues of {whose}, which was listed in {attempts} attempts"
        return WRONG_CATALOGUE.broken(message)
    problems = (problem for record in records for problem in _untruths(journal.tools, record, tools))
    if problem := next(problems, None):
        return WRONG_CATALOGUE.broken(f"the catalogue of {whose} {problem}")
    return passed(f"the {len(tools)} MCP tools of {whose} were recorded")


def _is_catalogue_of(run: Run, record: Record, call: Call, listing: Listing) -> bool:
    journal = run.profile.journal
    assert journal
    assert journal.tools
    if not picks(journal.tools.record, record) or at_path(record, journal.tools.server) != listing.server:
        return False
    return run.task_field is None or at_path(record, run.task_field) == call.task_id


def _attempts_that_listed(run: Run, call: Call, server: str) -> int:
    attempts = [other for other in run.history.calls if other.task_id == call.task_id]
    return sum(1 for attempt in attempts if any(listing.server == server for listing in attempt.effects.listings))


def _untruths(fields: ToolFields, record: Record, tools: list[tuple[str, str]]) -> Iterator[str]:
    real, kept = dict(tools), _kept_tools(fields, record)
    if (count := at_path(record, fields.count)) != len(tools):
        yield f"counts {count} tools, not {len(tools)}"
    if list(kept) != (first := sorted(real)[: fields.tools_max]):
        yield f"holds {len(kept)} tools, which are not the first {len(first)} by name, in order"
    if bool(at_path(record, fields.truncated)) != (len(kept) < len(tools)):
        yield f"holds {len(kept)} of {len(tools)} tools, and its marker says otherwise"
    for name, description in kept.items():
        start = real.get(name, "").encode(errors="replace")[: fields.description_bytes_max].decode(errors="ignore")
        if (description or "") not in (start, f"{start}…"):
            yield f"has a description of {name} that is not the real one, up to its limit"
    # A description may speak of schemas itself.
    signs = [sign for sign in _SIGNS_OF_A_SCHEMA if not any(sign in text for text in real.values())]
    if any(sign in json.dumps(record) for sign in signs):
        yield "holds a schema"


def _kept_tools(fields: ToolFields, record: Record) -> dict[str, object]:
    listed = at_path(record, fields.tools)
    if not isinstance(listed, list):
        return {}
    return {str(at_path(tool, "name")): at_path(tool, "description") for tool in listed}
