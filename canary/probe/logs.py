"""Reads an execution's logs, a page at a time. No page costs more than a bounded scan, however many there are."""

import json
from collections.abc import Iterator

from canary.probe.replies import Table, page
from canary.probe.store import Store, stamp

SCAN_ROWS_MAX = 100_000  # For a filter that no index serves.
_PAST_ALL_IDS = 2**62


def read_page(
    store: Store, execution: str, indexed: Table, searched: Table, cursor: int | None, backwards: bool, limit: int
) -> Table:
    """`indexed` columns must be equal to their value, and `searched` ones must hold it."""
    beyond, order = ("<", "DESC") if backwards else (">", "ASC")
    where = " AND ".join(["execution = ?", f"id {beyond} ?", *(f"{name} = ?" for name in indexed)])
    if cursor is None:
        cursor = _PAST_ALL_IDS if backwards else 0
    values = [execution, cursor, *indexed.values()]
    stop = None
    if searched or len(indexed) > 1:
        lead = f"execution = ? AND id {beyond} ?" + "".join(f" AND {name} = ?" for name in list(indexed)[:1])
        query = f"SELECT id FROM logs WHERE {lead} ORDER BY id {order} LIMIT 1 OFFSET {SCAN_ROWS_MAX}"
        stop = next((row["id"] for row in store.rows(query, *values[:3])), None)
    if stop is not None:
        where, values = f"{where} AND id {'>=' if backwards else '<='} ?", [*values, stop]
    for columns, text in searched.items():
        names = columns.split()
        where += " AND (" + " OR ".join(f"{name} LIKE ? ESCAPE '\\'" for name in names) + ")"
        values += [_pattern_holding(text) for _ in names]
    rows = store.rows(f"SELECT * FROM logs WHERE {where} ORDER BY id {order} LIMIT ?", *values, limit + 1)
    return _reply(rows, limit, stop)


def _pattern_holding(text: str) -> str:
    """For LIKE, with its wildcards escaped."""
    return "%" + text.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_") + "%"


def _reply(rows: list[Table], limit: int, stop: int | None) -> Table:
    """`stop` is the id at which the scan was ended, if there are logs beyond it."""
    logs, more = page(shown(rows), limit)
    reply: Table = {"logs": logs, "nextCursor": logs[-1]["id"] if more else stop}
    if more and len(logs) < limit:
        reply["cut"] = "The page was ended early, to fit the reply. Go on with nextCursor."
    elif not more and stop is not None:
        reply["cut"] = f"Only {SCAN_ROWS_MAX} logs were searched. Go on with nextCursor."
    return reply


def shown(rows: list[Table]) -> Iterator[Table]:
    for row in rows:
        log = {**row, "at": stamp(row["atMs"]), "data": row["data"] and json.loads(row["data"])}
        yield {name: value for name, value in log.items() if value is not None and name not in ("execution", "atMs")}
