"""Lines a history up on one timeline, for the HTML report."""

import contextlib
import json
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from canary.checks.common import is_due
from canary.checks.journal import uncovered
from canary.checks.records import at_path, parse, texts_of
from canary.model.blocks import find_blocks
from canary.model.bundle import load_history
from canary.model.finding import Result
from canary.model.history import History, Hold, Moment, Snapshot
from canary.model.plain import inert, plain, shorten
from canary.model.timeline import Entry, Screen, Timeline
from canary.model.truth import task_truths

_ENTRIES_MAX = 400
_SCREEN_LINES_MAX = 50
_SCREENS_MAX = 4
_SAID_MAX = 8
_CHARS_MAX = 300

Timed = tuple[tuple[float, int], Entry]  # Sorted by time, then by the order in which the runner saw things.


def timeline_in(result: Result) -> Timeline | None:
    return timeline_of(load_history(Path(result.bundle))) if result.bundle else None


def entries_of(history: History) -> list[Entry]:
    timed = [*_stubs(history), *_holds(history), *_screen(history), *_journal(history)]
    spans = [(_order(hold.began), _order(hold.snapshot.at)) for hold in history.holds if hold.snapshot]
    return [
        replace(entry, held=any(began <= at <= ended for began, ended in spans))
        for at, entry in sorted(timed, key=lambda pair: pair[0])
    ]


def timeline_of(history: History) -> Timeline:
    entries = [replace(entry, text=shorten(entry.text, _CHARS_MAX), record=None) for entry in entries_of(history)]
    # Of a long timeline, what is marked stays, then both of its ends.
    by_worth = sorted(range(len(entries)), key=lambda n: (not entries[n].mark, min(n, len(entries) - n)))
    kept = [entries[number] for number in sorted(by_worth[:_ENTRIES_MAX])]
    screens = [_screen_at(hold, hold.snapshot) for hold in history.holds if hold.snapshot][-_SCREENS_MAX:]
    holds = [(hold.began.at_ms, hold.snapshot.at.at_ms) for hold in history.holds if hold.snapshot]
    return Timeline(kept, len(entries) - len(kept), holds, screens, _unrecorded(history))


def _order(at: Moment) -> tuple[float, int]:
    return at.at_ms, at.seq


def _stubs(history: History) -> Iterator[Timed]:
    for call in history.calls:
        who = f"{call.task_id} ({call.phase} {call.attempt})" if call.task_id else call.agent
        begins = f"{who} starts" + (f": {call.problem}" if call.problem else "")
        events = [(call.started, begins, ""), *((s.at, f"{who} says: {s.text}", "") for s in call.said[:_SAID_MAX])]
        events += [(call.hung, f"{who} hangs", "hangs")] if call.hung else []
        if call.ended:
            events.append((call.ended, f"{who} ends: {call.outcome}", "failed" * (call.outcome == "failure")))
        yield from ((_order(at), Entry("stub", at.at_ms, text, mark, about=call.task_id)) for at, text, mark in events)


def _holds(history: History) -> Iterator[Timed]:
    for hold in history.holds:
        yield _order(hold.began), Entry("hold", hold.began.at_ms, f"{hold.task_id} goes on hold: the run cannot end")
        if hold.snapshot:
            why = "the grace ran out" if hold.expired else "the evidence is in"
            yield (
                _order(hold.snapshot.at),
                Entry("hold", hold.snapshot.at.at_ms, f"the hold ends: {why}", "expired" * hold.expired),
            )
    for acted in history.acts:
        yield _order(acted.at), Entry("hold", acted.at.at_ms, f"the runner acts on the engine: {acted.act}", acted.act)


def _screen(history: History) -> Iterator[Timed]:
    lines = [line for line in history.last_snapshot.lines if line.text] if history.last_snapshot else []
    blocks = find_blocks(history.profile.terminal.block or "(?!)", lines)
    late = set()
    for truth in (truth for truth in task_truths(history).values() if truth.blocked and truth.settled):
        ends = [
            hold.snapshot.at
            for hold in history.holds
            if hold.snapshot and truth.settled and hold.snapshot.at > truth.settled
        ]
        cause = [line for line in lines if truth.task.cause in plain(line.text)][:1]
        block = next((block.lines for block in blocks if block.fields["taskId"] == truth.id), [])
        late |= {line for line in (*cause, *block) if ends and line.at > ends[-1]}
    for line in lines:
        yield _order(line.at), Entry("screen", line.at.at_ms, line.text, "late" * (line in late))


def _journal(history: History) -> Iterator[Timed]:
    """A record stands at its own time if it gives one, but never before a look that did not find it."""
    seen, missed_at = 0, None
    for snapshot in history.snapshots:
        lines = [line for text in texts_of(snapshot) for line in text.split("\n") if line.strip()]
        for line in lines[seen:]:
            at_ms, entry = _time_in(history, line), Entry("journal", None, line)
            if isinstance(record := parse(line), dict):
                task_id = at_path(record, history.profile.journal.task_id if history.profile.journal else None)
                about = None if task_id is None else inert(str(task_id))
                entry = Entry("journal", None, inert(_brief(record)), about=about, record=line)
            if at_ms is None:
                yield (snapshot.at.at_ms, snapshot.at.seq - 1), entry
            elif missed_at and at_ms < missed_at.at_ms - history.profile.grace_s * 500:
                yield (snapshot.at.at_ms, 0), replace(entry, mark="late")
            else:
                order = max((at_ms, 0), (missed_at.at_ms, missed_at.seq + 1)) if missed_at else (at_ms, 0)
                yield order, replace(entry, at_ms=at_ms)
        seen, missed_at = max(seen, len(lines)), snapshot.at


def _time_in(history: History, line: str) -> int | None:
    stamp = re.search(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d+(Z|\+00:00)", line)
    if stamp and history.began_ms is not None and history.last_snapshot:
        with contextlib.suppress(ValueError):
            at_ms = round(datetime.fromisoformat(stamp[0]).timestamp() * 1000) - history.began_ms
            return at_ms if 0 <= at_ms <= history.last_snapshot.at.at_ms else None
    return None


def _brief(record: dict[str, object]) -> str:
    """Its words, without keys, times, hashes and lists."""
    words = [
        value
        for value in record.values()
        if isinstance(value, str) and not re.match(r"\d{4}-?\d\d-?\d\d[T-]|[0-9a-f]{40}$", value)
    ]
    return " · ".join(words[:5]) or json.dumps(record, ensure_ascii=False)


def _screen_at(hold: Hold, snapshot: Snapshot) -> Screen:
    lines = [shorten(line.text, 2 * _CHARS_MAX) for line in snapshot.lines[-_SCREEN_LINES_MAX:]]
    return Screen(hold.task_id, snapshot.at.at_ms, hold.expired, lines, len(snapshot.lines) - len(lines))


def _unrecorded(history: History) -> list[str]:
    journal, found = history.profile.journal, {}
    snapshots = [*((hold.snapshot, hold) for hold in history.holds), (history.last_snapshot, None)]
    for snapshot, hold in snapshots if journal else ():
        assert journal
        for line in (
            uncovered(journal, [one for one in snapshot.lines if one.finished], texts_of(snapshot)) if snapshot else ()
        ):
            if not hold or is_due(history, hold, line.at):
                found[line] = f"{shorten(line.text, _CHARS_MAX)}   ({'during the hold' if hold else 'even at the end'})"
    return list(found.values())[:_SCREEN_LINES_MAX]
