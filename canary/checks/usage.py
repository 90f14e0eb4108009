"""What `usage-exact` and `api-agrees` both ask: what the stubs spent, and which figures for it are honest."""

from collections.abc import Iterable, Sequence

from canary.history import Call, Spent
from canary.history.records import values_at
from canary.spec.profile import UsageFields

ROUNDING_ERROR = 1e-9  # Of a sum of floats.
Totals = dict[str, float | None]


def spent_by(calls: Iterable[Call]) -> Spent:
    return sum((call.played.spent for call in calls), Spent())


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
