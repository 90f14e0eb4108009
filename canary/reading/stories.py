"""Whether two runs of one harness on the same scenario went the same way."""

from canary.history import Call, History, Moment
from canary.history.steps import subcommand_of
from canary.reading.own_lines import OwnLine
from canary.reading.told import Told
from canary.reading.wording import TIME_LIMIT
from canary.text.plain import count_of, shorten


def change_by_clock(skipping: History | None, real: History | None) -> str | None:
    """What a healthy run does only where its time is skipped. The real one may have been cut short.

    Only calls, the exit and words of trouble count, since many a harness prints something else in each run.
    """
    if real is None:
        return None
    if skipping is None:
        return "it called no agent"
    made, real_made = (
        _outcomes(skipping.task_calls),
        _outcomes([one for one in real.task_calls if not one.was_abandoned]),
    )
    is_whole = real.seen.ending == "exited"
    if is_whole and (skipping.seen.ending, skipping.seen.exit_code) != ("exited", real.seen.exit_code):
        ending = f"exited {skipping.seen.exit_code}" if skipping.seen.ending == "exited" else "did not exit"
        return f"it {ending}, and on the real clock it exited {real.seen.exit_code}"
    if any(made.count(one) < real_made.count(one) for one in real_made) or (is_whole and made != real_made):
        return f"it made {_in_words(made)}, and on the real clock {_in_words(real_made)}"
    later = skipping.task_calls[len(real.task_calls) :]
    usual = {own.shape.words for own in Told(real).own.all}
    for own in _troubles(skipping):
        if own.shape.words not in usual and (is_whole or _is_within(own.at, real, later)):
            return f"it printed: {shorten(own.line.text.strip())}"
    return None


def _outcomes(calls: list[Call]) -> list[str]:
    return sorted(str(call.outcome) for call in calls)


def _in_words(outcomes: list[str]) -> str:
    stopped = f" and stopped {outcomes.count('stopped')}" if "stopped" in outcomes else ""
    return count_of(len(outcomes), "call") + stopped


def _troubles(history: History) -> list[OwnLine]:
    return [own for own in Told(history).own.all if own.shape.reads_as_failure or TIME_LIMIT.search(own.text)]


def _is_within(moment: Moment, real: History, later: list[Call]) -> bool:
    """Whether the real run got so far, with a second to spare."""
    assert real.seen.last_snapshot
    is_before_later_calls = not later or moment < later[0].started
    return is_before_later_calls and moment.at_ms < real.seen.last_snapshot.at.at_ms - 1000


def is_told_alike(one: History | None, other: History | None) -> bool:
    """With the same words and the same end, and while the run goes on in both or in neither."""
    if one is None or other is None:
        return one is other
    return _telling(one) == _telling(other)


def _telling(history: History) -> object:
    lines, calls = Told(history).own.all, history.task_calls
    is_live = len(calls) > 1 and any(calls[0].started < own.at < calls[-1].started for own in lines)
    words = {own.shape.words for own in lines if own.shape.words and not own.quotes_an_agent}
    return words, is_live, history.seen.ending, history.seen.exit_code


def behaviour_in(history: History) -> set[object]:
    """Each kind of line that the harness printed, each kind of command that we saw it run, and how it ended."""
    lines = {own.shape for own in Told(history).own.all if not own.quotes_an_agent}
    commands = {
        (call.asked.program, *subcommand_of(call.asked.program, call.asked.argv)) for call in history.tool_calls
    }
    calls = {(call.purpose, call.role) for call in history.calls}
    return {*lines, *commands, *calls, (history.seen.ending, history.seen.exit_code)}
