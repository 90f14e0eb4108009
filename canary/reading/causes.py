"""Where a screen shows the cause of a failure: by its planted token, or in the harness's own words."""

from canary.history import Call, Line, Moment, Snapshot, TaskTruth
from canary.reading.told import Told
from canary.reading.wording import OWN_WORDS_FOR, TIME_LIMIT
from canary.reading.wrapped import find_wrapped
from canary.text.plain import plain

_LAST_LINES_SEARCHED = 2000  # For a wrapped token or for other words. Both searches are slow.


def token_line(snapshot: Snapshot, truth: TaskTruth) -> Line | None:
    """A token that was on screen before the agent started came from the plan, and proves nothing."""
    return line_with(snapshot, truth.task.cause, truth.calls[0].started)


def line_with(snapshot: Snapshot, text: str, after: Moment) -> Line | None:
    """Also where it is wrapped."""
    if line := snapshot.flat.find(plain(text), after):
        return line
    later = _lines_after(snapshot, after)
    index = find_wrapped(plain(text), [plain(line.text) for line in later])
    return None if index is None else later[index]


def own_words_line(told: Told, snapshot: Snapshot, truth: TaskTruth) -> Line | None:
    """A failure of a known kind may be named instead of quoted, in a line that the harness does not always print."""
    call = truth.calls[-1]
    if call.played.failure:
        words = OWN_WORDS_FOR[call.played.failure]
    elif call.hung and not _waits_for_an_answer(call, truth):
        words = TIME_LIMIT
    else:
        return None
    usual = {told.own.of(line).shape for line in snapshot.lines if line.at < truth.calls[0].started}
    usual |= set(told.healthy.counts) if told.healthy else set()
    for line in _lines_after(snapshot, truth.calls[0].started):
        if not words.search(line.text.replace("_", " ")):  # As in `error_max_turns`.
            continue
        own = told.own.of(line)
        is_about_another = told.tasks_named_by(own) and truth.id not in told.tasks_named_by(own)
        if not is_about_another and not (own.shape.words and own.shape in usual):
            return line
    return None


def _waits_for_an_answer(call: Call, truth: TaskTruth) -> bool:
    """Its last output is a question with no end of line. That it timed out does not tell the user what it asked."""
    return any(truth.task.cause in end.rpartition("\n")[2] for end in call.written.stream_ends.values())


def _lines_after(snapshot: Snapshot, moment: Moment) -> list[Line]:
    return [line for line in snapshot.lines[-_LAST_LINES_SEARCHED:] if line.at > moment and line.text]
