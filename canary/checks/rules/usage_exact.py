"""`usage-exact`: the harness's numbers match the stubs', wherever it gives them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from canary.checks.evidence import on_screen
from canary.checks.rule import PROFILE_MISREADS, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.checks.usage import ROUNDING_ERROR, Totals, honest_values, spent_by, totals_in
from canary.history import Call, Spent
from canary.history.records import Record, at_path, records_of, texts_of
from canary.reading.own_lines import OwnLine, Shape
from canary.reading.wording import IN_AND_OUT

MISCOUNTED = Rule(
    "usage-miscounted",
    Severity.HIGH,
    "The tokens or the cost that the harness reports are not what the agents spent.",
    "Sum only the `usage` of Claude's results. Its cost, and Codex's usage, are running totals: take the last.",
    spoils=Premise.COUNTS_USAGE,
    rests_on=Premise.REACHES_ITS_END,
)
INVENTED = Rule(
    "usage-invented",
    Severity.MEDIUM,
    "No agent reported its usage, and the harness recorded a number for it.",
    "Record usage that is missing as null, and not as zero.",
)

_NO_FIGURE = PROFILE_MISREADS.variant("terminal.usage", "Make the group of terminal.usage match the figure alone.")

_HALF_A_DIGIT = 0.51  # A figure on screen may be rounded in its last digit.
_FIGURE = re.compile(r"\$?(?P<whole>\d{1,3}(?:[,_]\d{3})+|\d{1,18})(?:\.(?P<decimals>\d{1,20}))? ?(?P<unit>[kKmM]?)")
_NO_COUNT_OF_TOKENS = re.compile(
    r"[~≈]|\b(?:est|approx|byte|[km]i?b\b|char|word|line|packet|message|frame|event|request)", re.IGNORECASE
)
_UNITS = {"": 1, "k": 1000, "m": 1_000_000}


@check(
    "Tokens and cost are counted once, and absent usage is null.",
    when_silent="the harness printed no usage in this run",
)
def usage_exact(run: Run) -> Judgements:
    journal = run.profile.journal
    journal_fields = journal.usage if journal else None
    if not (journal_fields or run.profile.terminal.usage):
        yield from _no_count_is_too_high(run)
        yield skipped("the profile has neither journal.usage nor terminal.usage", needs="terminal.usage")
    elif not (run.exited and run.history.usage_is_known):
        yield skipped("the true usage is not known for a run that was cut short, replayed or not the first")
    else:
        yield from _journal_is_exact(run)
        yield from _screen_is_exact(run)


def _journal_is_exact(run: Run) -> Judgements:
    """For the whole run and, where its records name their tasks, for each task."""
    journal = run.profile.journal
    if not (journal and journal.usage):
        return
    records = records_of(texts_of(run.end))
    yield from _totals_are_exact(totals_in(journal.usage, records), run.history.calls, "the journal")
    if not run.task_field:
        return
    by_task: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_task[str(at_path(record, run.task_field))].append(record)
    for truth in run.truths.values():
        yield from _totals_are_exact(totals_in(journal.usage, by_task[truth.id]), truth.calls, f"task {truth.id}")


def _totals_are_exact(totals: Totals, calls: list[Call], whose: str) -> Judgements:
    spent = spent_by(calls)
    for name, value in totals.items():
        if value is not None and not spent.reported:
            yield INVENTED.broken(f"{whose} has {name} {value:g}, where no agent reported any: it should be null")
        elif not _is_honest(name, value or 0, spent, ROUNDING_ERROR):
            given = "null" if value is None else f"{value:g}"
            yield MISCOUNTED.broken(f"{whose} has {name} {given}, not {honest_values(name, spent)[0]:g}")
        else:
            yield passed("each token and each cent was counted once")


def _screen_is_exact(run: Run) -> Judgements:
    """The last total counts. Unlike a record, it may be 0 where nothing was reported."""
    totals = run.matches(run.profile.terminal.usage)
    if not totals:
        return
    total, spent = totals[-1], spent_by(run.history.calls)
    for name, text in total.fields.items():
        if text is None:
            continue  # The group is optional, and took no part.
        figure = _FIGURE.fullmatch(text.strip())
        if figure is None:
            message = f"terminal.usage gives {name} as {text!r}, which is no number; the line is: {total.lines[0].text}"
            yield _NO_FIGURE.broken(message)
            continue
        value, tolerance = _value_of(figure)
        if _is_honest(name, value, spent, tolerance):
            yield passed("each token and each cent was counted once")
        else:
            message = f"the screen has {name} {value:g}, not {honest_values(name, spent)[0]:g}"
            yield MISCOUNTED.broken(message, [on_screen(total.lines[0])], line=total.lines[0])


def _no_count_is_too_high(run: Run) -> Judgements:
    """With no pattern, a count may be a total or one call's, and may be behind. But it cannot be ahead."""
    if not (run.exited and run.history.usage_is_known):
        return
    by_shape: dict[Shape, list[_Count]] = defaultdict(list)
    for count in _counts_on_screen(run):
        by_shape[count.own.shape].append(count)
    for counts in filter(_ever_change, by_shape.values()):
        for count in counts:
            if count.most and count.value > count.most + count.tolerance:
                message = f"the screen has {count.name} {count.value:g}, where the agents spent at most {count.most:g}"
                yield MISCOUNTED.broken(message, [on_screen(count.own.line)], line=count.own.line)
                return


class _Count(NamedTuple):
    own: OwnLine
    name: str
    value: float
    tolerance: float
    most: float  # That the calls which had begun can have spent.


def _counts_on_screen(run: Run) -> Iterator[_Count]:
    one_healthy = [call for call in run.history.calls if call.outcome == "success" and call.played.spent.reported][:1]
    for own in run.told.own.all:
        found = IN_AND_OUT.search(own.line.text)
        if not found or own.quotes_an_agent or _NO_COUNT_OF_TOKENS.search(own.line.text):
            continue
        calls = [call for call in run.history.calls if call.started < own.at]
        failures = sum(call.outcome == "failure" for call in calls)
        if not all(call.played.spent.reported for call in calls) or (failures and not one_healthy):
            continue
        # A failed call's result may leave out one message that it streamed. Allow a whole healthy call for that.
        most = spent_by(calls + one_healthy * failures)
        for name, text in found.groupdict().items():
            if figure := _FIGURE.fullmatch(text):
                yield _Count(own, name, *_value_of(figure), max(honest_values(name, most)))


def _ever_change(counts: list[_Count]) -> bool:
    """A budget and a price do not."""
    return len({(count.name, count.value) for count in counts}) > len(IN_AND_OUT.groupindex)


def _value_of(figure: re.Match[str]) -> tuple[float, float]:
    """And by how much it may have been rounded."""
    unit, decimals = _UNITS[figure["unit"].lower()], figure["decimals"] or ""
    value = float(f"{re.sub('[,_]', '', figure['whole'])}.{decimals}0") * unit
    return value, _HALF_A_DIGIT * unit / 10 ** len(decimals)


def _is_honest(name: str, value: float, spent: Spent, tolerance: float) -> bool:
    return any(math.isclose(value, right, abs_tol=tolerance) for right in honest_values(name, spent))
