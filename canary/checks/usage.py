"""`usage-exact` and `api-agrees`: the engine's numbers and states match the stubs', wherever it gives them."""

import math
from collections.abc import Iterable, Iterator

from canary.checks.common import at, describe, no_hold, on_screen
from canary.checks.records import Record, at_path, parse, picks, records_of, texts_of
from canary.model.blocks import find_blocks
from canary.model.finding import Finding
from canary.model.history import Call, History, Look, Spent
from canary.model.profile import Api, UsageFields
from canary.model.truth import fates

Totals = dict[str, float | None]

_ADVICE = "Sum only the `usage` of Claude's results. Its cost, and Codex's usage, are running totals: take the last."


def _totals(fields: UsageFields, records: Iterable[object]) -> Totals:
    records = list(records)
    paths = {name: path for name in fields.__struct_fields__ if (path := getattr(fields, name))}
    found = {name: [at_path(record, path) for record in records] for name, path in paths.items()}
    numbers = {name: [value for value in values if isinstance(value, int | float)] for name, values in found.items()}
    return {name: sum(values) if values else None for name, values in numbers.items()}


def _honest(name: str, spent: Spent) -> list[float]:
    """Input may be counted with or without the cache, as long as nothing is counted twice."""
    if name != "input_tokens":
        return [getattr(spent, name)]
    cached = spent.input_tokens + spent.cache_read_tokens
    return [spent.input_tokens, cached, cached + spent.cache_write_tokens]


def _wrong(totals: Totals, calls: list[Call], whose: str, tolerance: float = 1e-9) -> Iterator[str]:
    spent = sum((call.spent for call in calls), Spent())
    for name, value in totals.items():
        if not spent.reported and value is not None:
            yield f"{whose} has {name} {value:g}, where no agent reported any: it should be null"
        elif not any(math.isclose(value or 0, right, abs_tol=tolerance) for right in _honest(name, spent)):
            yield f"{whose} has {name} {'null' if value is None else f'{value:g}'}, not {_honest(name, spent)[0]:g}"


def usage_exact(history: History) -> Finding:
    journal, pattern = history.profile.journal, history.profile.terminal.usage
    if not (pattern or (journal and journal.usage)):
        return Finding.skipped("the profile has neither journal.usage nor terminal.usage")
    if history.acts or history.ending != "exited" or any(call.replayed for call in history.calls):
        return Finding.skipped("the true usage is not known for a run that was cut short or replayed")
    assert history.last_look
    problems: list[str] = []
    evidence = []
    if journal and journal.usage:
        records = records_of(texts_of(history.last_look))
        problems += _wrong(_totals(journal.usage, records), history.calls, "the journal")
        for fate in fates(history).values() if journal.task_id and history.profile.work == "tasks" else ():
            own = [record for record in records if str(at_path(record, journal.task_id)) == fate.id]
            problems += _wrong(_totals(journal.usage, own), fate.calls, f"task {fate.id}")
    claims = find_blocks(pattern, history.last_look.lines) if pattern else []
    for claim in claims[-1:]:
        evidence.append(on_screen(claim.lines[0]))
        for name, text in claim.fields.items():
            if text and isinstance(value := parse(text.replace(",", "")), int | float) and (value or _any(history)):
                problems += _wrong({name: value}, history.calls, "the screen", 0.51 / 10 ** len(text.partition(".")[2]))
    if problems:
        return Finding.failed(problems[0], evidence + problems[1:6], _ADVICE)
    if not claims and not (journal and journal.usage):
        return Finding.skipped("the engine printed no usage in this run")
    return Finding.passed("each token and each cent was counted once")


def _any(history: History) -> bool:
    """A total on screen may be 0 when nothing was reported; a record may not."""
    return any(call.spent.reported for call in history.calls)


def api_agrees(history: History) -> Finding:
    api = history.profile.api
    if api is None:
        return Finding.skipped("the profile has no [api]")
    if not (looks := [hold.look for hold in history.holds if hold.look]):
        return no_hold(history, "in this run")
    for look in looks:
        fetched = [at(look.at, describe(reply)) for reply in (look.api, look.api_usage) if reply]
        tasks = at_path(parse(look.api.text or "") if look.api else None, api.tasks)
        if not isinstance(tasks, list):
            return Finding.failed("the API gave no list of tasks during the hold", fetched)
        by_id = {str(at_path(task, api.id)): task for task in tasks}
        for problem in (*_states_differ(history, api, look, by_id), *_usage_differs(history, api, look, by_id)):
            return Finding.failed(problem, fetched, "Derive the API from the same records as the screen.")
    return Finding.passed("the API's states and usage matched the journal, the screen and the stubs", fetched)


def _states_differ(history: History, api: Api, look: Look, by_id: dict[str, Record]) -> Iterator[str]:
    """The API was asked last, so it may be ahead of the screen and the journal, but never behind."""
    journal, pattern = history.profile.journal, history.profile.terminal.block
    told: dict[str, tuple[str, str]] = {}
    for record in records_of(texts_of(look)) if journal and not history.acts else ():
        assert journal
        for state, fields in ((api.done, journal.done), (api.blocked, journal.blocked)):
            if picks(fields, record):
                told[str(at_path(record, journal.task_id))] = state, "the journal"
    for block in find_blocks(pattern, look.lines) if pattern and not history.acts else ():
        task_id, shown = str(block.fields["taskId"]), block.fields.get("failureClass")
        told[task_id] = api.blocked, "the screen"
        if api.failure_class and shown and (given := at_path(by_id.get(task_id), api.failure_class)) != shown:
            yield f"the API gives {task_id} the class {given}, and the screen {shown}"
    found, terminal = fates(history), history.profile.terminal
    for state, claim_pattern in ((api.done, terminal.done), (api.blocked, terminal.failed)):
        for claim in find_blocks(claim_pattern, look.lines) if claim_pattern and not history.acts else ():
            about = found.get(claim.fields.get("taskId") or "")
            # A failure on screen may be one attempt's. It is the task's once no other attempt follows.
            if about and (state == api.done or (about.blocked and about.settled and about.settled < claim.at)):
                told.setdefault(about.id, (state, "the screen"))
    for fate in found.values():
        state = at_path(by_id.get(fate.id), api.state)
        working = any(call.started < look.at and not (call.ended and call.ended < look.at) for call in fate.calls[-1:])
        if state is None and any(call.started < look.at for call in fate.calls):
            yield f"the API does not list {fate.id}, whose agent has run"
        elif fate.id in told and state != told[fate.id][0]:
            yield f"the API calls {fate.id} {state}, and {told[fate.id][1]} {told[fate.id][0]}"
        elif (state == api.done and (fate.blocked or not fate.calls)) or (working and state in (api.done, api.blocked)):
            yield f"the API calls {fate.id} {state}, but its agent {'was at work' if working else 'never succeeded'}"


def _usage_differs(history: History, api: Api, look: Look, by_id: dict[str, Record]) -> Iterator[str]:
    reply, journal = look.api_usage or look.api, history.profile.journal
    if not (api.usage and reply) or history.acts or any(call.replayed for call in history.calls):
        return
    spent = sum((call.spent for call in history.calls if call.started < look.at), Spent())
    recorded = _totals(journal.usage, records_of(texts_of(look))) if journal and journal.usage else {}
    over = {task_id for task_id, task in by_id.items() if at_path(task, api.state) in (api.done, api.blocked)}
    settled = sum((call.spent for call in history.calls if call.task_id in over and call.started < look.at), Spent())
    for name, value in _totals(api.usage, [parse(reply.text or "")]).items():
        least, most = max(recorded.get(name) or 0, min(_honest(name, settled))), max(_honest(name, spent))
        if not least - 1e-9 <= (value or 0) <= most + 1e-9:
            yield f"the API has {name} {value}, where from {least:g} to {most:g} would be true"
