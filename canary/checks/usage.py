"""`usage-exact`: the engine's numbers match the stubs', wherever it gives them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from canary.checks.common import on_screen
from canary.checks.records import Record, at_path, parse, records_of, texts_of, values_at
from canary.model.blocks import find_blocks
from canary.model.finding import Finding
from canary.model.history import Call, History, Spent
from canary.model.profile import UsageFields
from canary.model.truth import task_truths

Totals = dict[str, float | None]

_ADVICE = "Sum only the `usage` of Claude's results. Its cost, and Codex's usage, are running totals: take the last."


def totals_in(fields: UsageFields, records: Sequence[object]) -> Totals:
    totals: Totals = {}
    for name in fields.__struct_fields__:
        if path := getattr(fields, name):
            numbers = [value for value in values_at(records, path) if isinstance(value, int | float)]
            totals[name] = sum(numbers) if numbers else None
    return totals


def honest_values(name: str, spent: Spent) -> list[float]:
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
        elif not any(math.isclose(value or 0, right, abs_tol=tolerance) for right in honest_values(name, spent)):
            given = "null" if value is None else f"{value:g}"
            yield f"{whose} has {name} {given}, not {honest_values(name, spent)[0]:g}"


def usage_exact(history: History) -> Finding:
    journal, pattern = history.profile.journal, history.profile.terminal.usage
    if not (pattern or (journal and journal.usage)):
        return Finding.skipped("the profile has neither journal.usage nor terminal.usage")
    if history.acts or history.ending != "exited" or any(call.replayed for call in history.calls):
        return Finding.skipped("the true usage is not known for a run that was cut short or replayed")
    assert history.last_snapshot
    problems: list[str] = []
    evidence = []
    if journal and journal.usage:
        records = records_of(texts_of(history.last_snapshot))
        problems += _wrong(totals_in(journal.usage, records), history.calls, "the journal")
        by_task: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            by_task[str(at_path(record, journal.task_id))].append(record)
        for truth in task_truths(history).values() if journal.task_id and history.profile.work == "tasks" else ():
            problems += _wrong(totals_in(journal.usage, by_task[truth.id]), truth.calls, f"task {truth.id}")
    claims = find_blocks(pattern, history.last_snapshot.lines) if pattern else []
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
