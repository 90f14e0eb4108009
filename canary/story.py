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
from canary.model.history import History, Hold, Look, Moment
from canary.model.plain import inert, plain, shorten
from canary.model.story import Entry, Screen, Story
from canary.model.truth import fates

_ENTRIES_MAX = 400
_SCREEN_LINES_MAX = 50
_SCREENS_MAX = 4
_SAID_MAX = 8
_CHARS_MAX = 300

Timed = tuple[tuple[float, int], Entry]  # Sorted by time, then by the order in which the runner saw things.


def story_in(result: Result) -> Story | None:
    return story_of(load_history(Path(result.bundle))) if result.bundle else None


def timeline(history: History) -> list[Entry]:
    timed = [*_stubs(history), *_holds(history), *_screen(history), *_journal(history)]
    spans = [(_order(hold.began), _order(hold.look.at)) for hold in history.holds if hold.look]
    return [
        replace(entry, held=any(began <= at <= ended for began, ended in spans))
        for at, entry in sorted(timed, key=lambda pair: pair[0])
    ]


def story_of(history: History) -> Story:
    entries = [replace(entry, text=shorten(entry.text, _CHARS_MAX), record=None) for entry in timeline(history)]
    # Of a long timeline, what is marked stays, then both of its ends.
    by_worth = sorted(range(len(entries)), key=lambda n: (not entries[n].mark, min(n, len(entries) - n)))
    kept = [entries[number] for number in sorted(by_worth[:_ENTRIES_MAX])]
    screens = [_screen_at(hold, hold.look) for hold in history.holds if hold.look][-_SCREENS_MAX:]
    holds = [(hold.began.at_ms, hold.look.at.at_ms) for hold in history.holds if hold.look]
    return Story(kept, len(entries) - len(kept), holds, screens, _unrecorded(history))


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
        if hold.look:
            why = "the grace ran out" if hold.expired else "the evidence is in"
            yield (
                _order(hold.look.at),
                Entry("hold", hold.look.at.at_ms, f"the hold ends: {why}", "expired" * hold.expired),
            )
    for acted in history.acts:
        yield _order(acted.at), Entry("hold", acted.at.at_ms, f"the runner acts on the engine: {acted.act}", acted.act)


def _screen(history: History) -> Iterator[Timed]:
    lines = [line for line in history.last_look.lines if line.text] if history.last_look else []
    blocks = find_blocks(history.profile.terminal.block or "(?!)", lines)
    late = set()
    for fate in (fate for fate in fates(history).values() if fate.blocked and fate.settled):
        ends = [hold.look.at for hold in history.holds if hold.look and fate.settled and hold.look.at > fate.settled]
        cause = [line for line in lines if fate.task.cause in plain(line.text)][:1]
        block = next((block.lines for block in blocks if block.fields["taskId"] == fate.id), [])
        late |= {line for line in (*cause, *block) if ends and line.at > ends[-1]}
    for line in lines:
        yield _order(line.at), Entry("screen", line.at.at_ms, line.text, "late" * (line in late))


def _journal(history: History) -> Iterator[Timed]:
    """A record stands at its own time if it gives one, but never before a look that did not find it."""
    seen, missed_at = 0, None
    for look in history.looks:
        lines = [line for text in texts_of(look) for line in text.split("\n") if line.strip()]
        for line in lines[seen:]:
            at_ms, entry = _time_in(history, line), Entry("journal", None, line)
            if isinstance(record := parse(line), dict):
                task_id = at_path(record, history.profile.journal.task_id if history.profile.journal else None)
                about = None if task_id is None else inert(str(task_id))
                entry = Entry("journal", None, inert(_brief(record)), about=about, record=line)
            if at_ms is None:
                yield (look.at.at_ms, look.at.seq - 1), entry
            elif missed_at and at_ms < missed_at.at_ms - history.profile.grace_s * 500:
                yield (look.at.at_ms, 0), replace(entry, mark="late")
            else:
                order = max((at_ms, 0), (missed_at.at_ms, missed_at.seq + 1)) if missed_at else (at_ms, 0)
                yield order, replace(entry, at_ms=at_ms)
        seen, missed_at = max(seen, len(lines)), look.at


def _time_in(history: History, line: str) -> int | None:
    stamp = re.search(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d+(Z|\+00:00)", line)
    if stamp and history.began_ms is not None and history.last_look:
        with contextlib.suppress(ValueError):
            at_ms = round(datetime.fromisoformat(stamp[0]).timestamp() * 1000) - history.began_ms
            return at_ms if 0 <= at_ms <= history.last_look.at.at_ms else None
    return None


def _brief(record: dict[str, object]) -> str:
    """Its words, without keys, times, hashes and lists."""
    words = [
        value
        for value in record.values()
        if isinstance(value, str) and not re.match(r"\d{4}-?\d\d-?\d\d[T-]|[0-9a-f]{40}$", value)
    ]
    return " · ".join(words[:5]) or json.dumps(record, ensure_ascii=False)


def _screen_at(hold: Hold, look: Look) -> Screen:
    lines = [shorten(line.text, 2 * _CHARS_MAX) for line in look.lines[-_SCREEN_LINES_MAX:]]
    return Screen(hold.task_id, look.at.at_ms, hold.expired, lines, len(look.lines) - len(lines))


def _unrecorded(history: History) -> list[str]:
    journal, found = history.profile.journal, {}
    looks = [*((hold.look, hold) for hold in history.holds), (history.last_look, None)]
    for look, hold in looks if journal else ():
        assert journal
        for line in uncovered(journal, [one for one in look.lines if one.finished], texts_of(look)) if look else ():
            if not hold or is_due(history, hold, line.at):
                found[line] = f"{shorten(line.text, _CHARS_MAX)}   ({'during the hold' if hold else 'even at the end'})"
    return list(found.values())[:_SCREEN_LINES_MAX]
