"""Makes a history small enough for a bundle, where a text is stored once for every snapshot that has it."""

import functools
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from canary.history import Fetched, History, Line, Snapshot
from canary.history.excerpt import FILE, SCREEN, Budget, Excerpt, Size, excerpt_of
from canary.runner.terminal.printed import PrintedText

HISTORY_BYTES_MAX = 28 << 20  # With the screen and the raw output, which a bundle has again as files.
_INDENT_BYTES_A_LINE = 60  # What the layout of the JSON adds to each line of a screen.

_SHORT_SCREEN = SCREEN._replace(whole=SCREEN.part)
_FEW_LINES = Size(20, 2000)
_NEARLY_NOTHING = Budget(_FEW_LINES, _FEW_LINES, _FEW_LINES, alike=1, line_end_chars=200, around_token_chars=50)
# For the screen and for fetched texts. The first pair that makes the history fit is used.
_BUDGETS = (
    (_SHORT_SCREEN, FILE._replace(whole=FILE.part)),
    (_SHORT_SCREEN, _SHORT_SCREEN),
    (_SHORT_SCREEN, _NEARLY_NOTHING),
)


def fitted(history: History) -> History:
    """A fetched text that loses lines is marked `cut`, so that no check takes the loss for the harness's."""
    smaller = history
    for screen, files in _BUDGETS:
        if _stored_bytes(smaller) <= HISTORY_BYTES_MAX:
            break
        smaller = _trimmed(history, screen, files)
    return smaller


def with_only_short_transcripts(snapshot: Snapshot) -> Snapshot:
    """For a twin or a control, which every case that is compared with it stores again."""
    shorten = functools.cache(functools.partial(excerpt_of, budget=_SHORT_SCREEN))
    return Snapshot(snapshot.at, snapshot.lines, transcripts=_cut_transcripts(snapshot, shorten))


def _stored_bytes(history: History) -> int:
    """Measured piece by piece, since the whole may be too large to encode."""
    snapshots = history.snapshots + ([history.seen.crash.snapshot] if history.seen.crash else [])
    total = 2 * sum(map(_encoded_bytes, history.seen.printed))
    for snapshot in snapshots:
        transcripts = (fetched for sources in snapshot.transcripts.values() for fetched in sources)
        total += sum(map(_encoded_bytes, [*snapshot.journals, *transcripts, *snapshot.logs.values()]))
        total += _encoded_bytes(snapshot.lines) + _INDENT_BYTES_A_LINE * len(snapshot.lines)
    if history.seen.last_snapshot:
        total += sum(len(line.text.encode()) for line in history.seen.last_snapshot.lines)
    return total


def _encoded_bytes(value: object) -> int:
    return len(msgspec.json.encode(value))


def _trimmed(history: History, screen: Budget, files: Budget) -> History:
    shorten = functools.cache(functools.partial(excerpt_of, budget=files))  # The same texts come again and again.

    def trim(snapshot: Snapshot) -> Snapshot:
        return replace(
            snapshot,
            lines=_trimmed_lines(snapshot.lines, screen),
            journals=[_cut(fetched, shorten) for fetched in snapshot.journals],
            transcripts=_cut_transcripts(snapshot, shorten),
            logs={path: _cut(fetched, shorten) for path, fetched in snapshot.logs.items()},
        )

    smaller = replace(history, seen=replace(history.seen, printed=[], trimmed=True))
    printed = PrintedText(smaller.seen.printed, screen)
    for chunk in history.seen.printed:
        printed.add(chunk.text, chunk.at)
    printed.update()
    smaller.holds = [replace(hold, snapshot=hold.snapshot and trim(hold.snapshot)) for hold in history.holds]
    if history.seen.crash:
        smaller.seen.crash = replace(history.seen.crash, snapshot=trim(history.seen.crash.snapshot))
    if history.seen.last_snapshot:
        smaller.seen.last_snapshot = trim(history.seen.last_snapshot)
    return smaller


def _trimmed_lines(lines: list[Line], budget: Budget) -> list[Line]:
    excerpt = Excerpt(budget)
    for line in lines:
        excerpt.write(line.text + "\n", line.at)
    if not excerpt.is_trimmed:
        return lines
    *kept, last = (Line(at, text) for at, text in excerpt.ended_lines())
    return [*kept, replace(last, finished=lines[-1].finished)]


def _cut_transcripts(snapshot: Snapshot, shorten: Callable[[str], str]) -> dict[str, list[Fetched]]:
    return {task: [_cut(one, shorten) for one in many] for task, many in snapshot.transcripts.items()}


def _cut(fetched: Fetched, shorten: Callable[[str], str]) -> Fetched:
    if fetched.text is None:
        return fetched
    text = shorten(fetched.text)
    return fetched if text == fetched.text else replace(fetched, text=text, cut=True)
