"""Lines a history up on one timeline. What is marked as late, untrue or unrecorded is what the checks found."""

import contextlib
import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import get_args

from msgspec.structs import replace

from canary.history import Call, History, Hold, Moment, Snapshot, kind_of
from canary.history.records import at_path, parse, texts_of
from canary.history.timeline import Entry, HeldScreen, Highlights, Lane, Timeline
from canary.spec.scenario import Act
from canary.text.plain import duration, inert, shorten

_ENTRIES_MAX = 400
_SCREEN_LINES_MAX = 50
_SCREENS_MAX = 4
_SAID_MAX = 8
_CHARS_MAX = 300
_RECORD_WORDS_MAX = 5

Timed = tuple[tuple[float, int], Entry]  # Sorted by time, then by the order in which the runner saw things.


def entries_of(history: History, highlights: Highlights) -> list[Entry]:
    timed = [*_stubs(history), *_skips(history), *_holds(history), *_screen(history, highlights), *_journal(history)]
    spans = [(_order(hold.began), _order(hold.snapshot.at)) for hold in history.holds if hold.snapshot]
    return [
        replace(entry, held=any(began <= at <= ended for began, ended in spans))
        for at, entry in sorted(timed, key=lambda pair: pair[0])
    ]


def timeline_of(history: History, highlights: Highlights) -> Timeline:
    """Its last entry says how the harness ended. The history has no time for that."""
    whole = [*entries_of(history, highlights), Entry("hold", None, _ending(history))]
    entries = [replace(entry, text=shorten(entry.text, _CHARS_MAX), record=None) for entry in whole]
    # Of a long timeline, what is marked stays, then both of its ends.
    by_worth = sorted(range(len(entries)), key=lambda n: (not entries[n].mark, min(n, len(entries) - n)))
    kept = [entries[number] for number in sorted(by_worth[:_ENTRIES_MAX])]
    screens = [_screen_at(history, hold, hold.snapshot) for hold in history.holds if hold.snapshot][-_SCREENS_MAX:]
    holds = [(hold.began.at_ms, hold.snapshot.at.at_ms) for hold in history.holds if hold.snapshot]
    return Timeline(kept, len(entries) - len(kept), holds, screens, _unrecorded(highlights))


def _ending(history: History) -> str:
    detail = f": {history.seen.ending_detail}" if history.seen.ending_detail else ""
    match history.seen.ending:
        case "exited":
            return _exit(history)
        case "hung":
            return f"the harness hung, so we stopped it, and it has no exit code{detail}"
        case "runaway":
            return f"the harness would not end, so we stopped it, and it has no exit code{detail}"
        case "waiting":
            return f"the harness was waiting, so we stopped it, and it has no exit code{detail}"
        case None:
            return "the harness's exit code was not recorded"


def _exit(history: History) -> str:
    if history.seen.detached:
        return "the harness went on in the background, so it has no exit code"
    if history.seen.exit_code is None:
        return "the harness was stopped by us, so it has no exit code"
    if history.seen.exit_code < 0:
        return f"the harness was ended by signal {-history.seen.exit_code}"
    return f"the harness exited with code {history.seen.exit_code}"


def _order(at: Moment) -> tuple[float, int]:
    return at.at_ms, at.seq


def _entry(lane: Lane, at: Moment, text: str, mark: str = "", about: str | None = None) -> Timed:
    return _order(at), Entry(lane, at.at_ms, text, mark, about=about)


def _stubs(history: History) -> Iterator[Timed]:
    for call in history.calls:
        for at, text, mark in _events_of(history, call):
            yield _entry("stub", at, text, mark, call.task_id)


def _events_of(history: History, call: Call) -> Iterator[tuple[Moment, str, str]]:
    kind = kind_of(history.profile)
    who = kind.name_of(history, call)
    if kind.knows_tasks and call.task_id:
        who += f" ({call.phase} {call.attempt})"
    yield call.started, f"{who} starts: {call.problem}" if call.problem else f"{who} starts", ""
    for said in call.written.said[:_SAID_MAX]:
        yield said.at, f"{who} says: {said.text}", ""
    if call.hung:
        yield call.hung, f"{who} hangs", "hangs"
    if call.ended:
        yield call.ended, f"{who} ends: {call.outcome}", "failed" if call.outcome == "failure" else ""


def _held(history: History, hold: Hold) -> str:
    return kind_of(history.profile).name_of(history, history.calls[hold.call - 1])


def _holds(history: History) -> Iterator[Timed]:
    for hold in history.holds:
        yield _entry("hold", hold.began, f"{_held(history, hold)} goes on hold: the run cannot end")
        if hold.snapshot and hold.expired:
            yield _entry("hold", hold.snapshot.at, "the hold ends: the grace ran out", "expired")
        elif hold.snapshot:
            yield _entry("hold", hold.snapshot.at, "the hold ends: the evidence is in")
    for one in history.did(*get_args(Act)):
        yield _entry("hold", one.at, f"the runner acts on the harness: {one.kind}", one.kind)


def _skips(history: History) -> Iterator[Timed]:
    for skip in history.seen.skips:
        text = f"all is asleep, so the clock skips {duration(skip.ms / 1000)}"
        yield (skip.before.at_ms, skip.before.seq), Entry("hold", skip.before.at_ms - skip.ms, text)


def _screen(history: History, highlights: Highlights) -> Iterator[Timed]:
    if history.seen.last_snapshot is None:
        return
    marks = dict.fromkeys(highlights.late, "late") | dict.fromkeys(highlights.untrue, "untrue")
    lines = history.seen.last_snapshot.lines
    # A dashboard may have shown a line that is gone by the end.
    for line in [*lines, *(line for line in history.seen.vanished if line in marks and line not in lines)]:
        if line.text:
            yield _entry("screen", line.at, line.text, marks.get(line, ""))


def _journal(history: History) -> Iterator[Timed]:
    seen, missed_at = 0, None
    for snapshot in history.snapshots:
        lines = [line for text in texts_of(snapshot) for line in text.split("\n") if line.strip()]
        for line in lines[seen:]:
            yield _placed(history, line, snapshot.at, missed_at)
        seen, missed_at = max(seen, len(lines)), snapshot.at


def _placed(history: History, line: str, found_at: Moment, missed_at: Moment | None) -> Timed:
    """A record stands at its own time if it gives one, but never before a snapshot that did not find it."""
    entry, at_ms = _journal_entry(history, line), _time_in(history, line)
    if at_ms is None:
        return (found_at.at_ms, found_at.seq - 1), entry
    if missed_at is None:
        return (at_ms, 0), replace(entry, at_ms=at_ms)
    if at_ms < missed_at.at_ms - history.in_flight_ms:
        return (found_at.at_ms, 0), replace(entry, mark="late")
    return max((at_ms, 0), (missed_at.at_ms, missed_at.seq + 1)), replace(entry, at_ms=at_ms)


def _journal_entry(history: History, line: str) -> Entry:
    record, journal = parse(line), history.profile.journal
    if not isinstance(record, dict):
        return Entry("journal", None, line)
    task_id = at_path(record, journal.task_id) if journal else None
    about = None if task_id is None else inert(str(task_id))
    return Entry("journal", None, inert(_brief(record)), about=about, record=line)


def _time_in(history: History, line: str) -> int | None:
    stamp = re.search(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d+(Z|\+00:00)", line)
    if stamp and history.given.began_ms is not None and history.seen.last_snapshot:
        with contextlib.suppress(ValueError):
            at_ms = round(datetime.fromisoformat(stamp[0]).timestamp() * 1000) - history.given.began_ms
            return at_ms if 0 <= at_ms <= history.seen.last_snapshot.at.at_ms else None
    return None


def _brief(record: dict[str, object]) -> str:
    """Its words, without keys, times, hashes and lists."""
    words = [
        value
        for value in record.values()
        if isinstance(value, str) and not re.match(r"\d{4}-?\d\d-?\d\d[T-]|[0-9a-f]{40}$", value)
    ]
    return " · ".join(words[:_RECORD_WORDS_MAX]) or json.dumps(record, ensure_ascii=False)


def _screen_at(history: History, hold: Hold, snapshot: Snapshot) -> HeldScreen:
    lines = [shorten(line.text, 2 * _CHARS_MAX) for line in snapshot.lines[-_SCREEN_LINES_MAX:]]
    return HeldScreen(_held(history, hold), snapshot.at.at_ms, hold.expired, lines, len(snapshot.lines) - len(lines))


def _unrecorded(highlights: Highlights) -> list[str]:
    when = dict.fromkeys(highlights.unrecorded_during_hold, "during the hold")
    when |= dict.fromkeys(highlights.unrecorded_at_end, "even at the end")
    return [f"{shorten(line.text, _CHARS_MAX)}   ({words})" for line, words in when.items()][:_SCREEN_LINES_MAX]
