"""`api-agrees`: during a hold, the API says what the journal, the screen and the stubs do."""

from collections.abc import Iterator

from canary.checks.common import at, describe, no_hold
from canary.checks.records import Record, at_path, parse, picks, records_of, texts_of
from canary.checks.usage import honest_values, totals_in
from canary.model.blocks import find_blocks
from canary.model.finding import Finding
from canary.model.history import History, Snapshot, Spent
from canary.model.profile import Api
from canary.model.truth import task_truths


def api_agrees(history: History) -> Finding:
    api = history.profile.api
    if api is None:
        return Finding.skipped("the profile has no [api]")
    if not (snapshots := [hold.snapshot for hold in history.holds if hold.snapshot]):
        return no_hold(history, "in this run")
    for snapshot in snapshots:
        fetched = [at(snapshot.at, describe(reply)) for reply in (snapshot.api, snapshot.api_usage) if reply]
        tasks = at_path(parse(snapshot.api.text or "") if snapshot.api else None, api.tasks)
        if not isinstance(tasks, list):
            return Finding.failed("the API gave no list of tasks during the hold", fetched)
        by_id = {str(at_path(task, api.id)): task for task in tasks}
        for problem in (*_states_differ(history, api, snapshot, by_id), *_usage_differs(history, api, snapshot, by_id)):
            return Finding.failed(problem, fetched, "Derive the API from the same records as the screen.")
    return Finding.passed("the API's states and usage matched the journal, the screen and the stubs", fetched)


def _states_differ(history: History, api: Api, snapshot: Snapshot, by_id: dict[str, Record]) -> Iterator[str]:
    """The API was asked last, so it may be ahead of the screen and the journal, but never behind."""
    journal, pattern = history.profile.journal, history.profile.terminal.block
    told: dict[str, tuple[str, str]] = {}
    for record in records_of(texts_of(snapshot)) if journal and not history.acts else ():
        assert journal
        for state, fields in ((api.done, journal.done), (api.blocked, journal.blocked)):
            if picks(fields, record):
                told[str(at_path(record, journal.task_id))] = state, "the journal"
    for block in find_blocks(pattern, snapshot.lines) if pattern and not history.acts else ():
        task_id, shown = str(block.fields["taskId"]), block.fields.get("failureClass")
        told[task_id] = api.blocked, "the screen"
        if api.failure_class and shown and (given := at_path(by_id.get(task_id), api.failure_class)) != shown:
            yield f"the API gives {task_id} the class {given}, and the screen {shown}"
    found, terminal = task_truths(history), history.profile.terminal
    for state, claim_pattern in ((api.done, terminal.done), (api.blocked, terminal.failed)):
        for claim in find_blocks(claim_pattern, snapshot.lines) if claim_pattern and not history.acts else ():
            about = found.get(claim.fields.get("taskId") or "")
            # A failure on screen may be one attempt's. It is the task's once no other attempt follows.
            if about and (state == api.done or (about.blocked and about.settled and about.settled < claim.at)):
                told.setdefault(about.id, (state, "the screen"))
    for truth in found.values():
        state = at_path(by_id.get(truth.id), api.state)
        working = any(
            call.started < snapshot.at and not (call.ended and call.ended < snapshot.at) for call in truth.calls[-1:]
        )
        if state is None and any(call.started < snapshot.at for call in truth.calls):
            yield f"the API does not list {truth.id}, whose agent has run"
        elif truth.id in told and state != told[truth.id][0]:
            yield f"the API calls {truth.id} {state}, and {told[truth.id][1]} {told[truth.id][0]}"
        elif (state == api.done and (truth.blocked or not truth.calls)) or (
            working and state in (api.done, api.blocked)
        ):
            yield f"the API calls {truth.id} {state}, but its agent {'was at work' if working else 'never succeeded'}"


def _usage_differs(history: History, api: Api, snapshot: Snapshot, by_id: dict[str, Record]) -> Iterator[str]:
    reply, journal = snapshot.api_usage or snapshot.api, history.profile.journal
    if not (api.usage and reply) or history.acts or any(call.replayed for call in history.calls):
        return
    spent = sum((call.spent for call in history.calls if call.started < snapshot.at), Spent())
    recorded = totals_in(journal.usage, records_of(texts_of(snapshot))) if journal and journal.usage else {}
    over = {task_id for task_id, task in by_id.items() if at_path(task, api.state) in (api.done, api.blocked)}
    settled = sum(
        (call.spent for call in history.calls if call.task_id in over and call.started < snapshot.at), Spent()
    )
    for name, value in totals_in(api.usage, [parse(reply.text or "")]).items():
        least, most = max(recorded.get(name) or 0, min(honest_values(name, settled))), max(honest_values(name, spent))
        if not least - 1e-9 <= (value or 0) <= most + 1e-9:
            yield f"the API has {name} {value}, where from {least:g} to {most:g} would be true"
