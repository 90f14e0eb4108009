"""`usage-exact`: the harness's numbers match the stubs', wherever it gives them."""

import math
import re
from collections import defaultdict

from canary.checks.evidence import on_screen
from canary.checks.rule import PROFILE_MISREADS, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.checks.usage import ROUNDING_ERROR, Totals, honest_values, spent_by, totals_in
from canary.history import Call, Spent
from canary.history.records import Record, at_path, records_of, texts_of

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
# As in `1.2K in · 300 out`. After `~`, a figure is an estimate.
_IN_AND_OUT = re.compile(
    r"(?<![~\w.,])(?P<input_tokens>\d[\d,.]{0,20}[kKmM]?) in(?:put)?(?: tokens)?[^\w~]{1,8}"
    r"(?P<output_tokens>\d[\d,.]{0,20}[kKmM]?) out(?:put)?\b(?! of)"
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
    for own in run.told.own.all:
        if own.quotes_an_agent or not (counts := _IN_AND_OUT.search(own.line.text)):
            continue
        calls = [call for call in run.history.calls if call.started < own.at]
        for name, text in counts.groupdict().items():
            if (figure := _FIGURE.fullmatch(text)) and all(call.played.spent.reported for call in calls):
                (value, tolerance), most = _value_of(figure), max(honest_values(name, spent_by(calls)))
                if calls and value > most + tolerance:
                    message = f"the screen has {name} {value:g}, where the agents had spent at most {most:g}"
                    yield MISCOUNTED.broken(message, [on_screen(own.line)], line=own.line)
                    return


def _value_of(figure: re.Match[str]) -> tuple[float, float]:
    """And by how much it may have been rounded."""
    unit, decimals = _UNITS[figure["unit"].lower()], figure["decimals"] or ""
    value = float(f"{re.sub('[,_]', '', figure['whole'])}.{decimals}0") * unit
    return value, _HALF_A_DIGIT * unit / 10 ** len(decimals)


def _is_honest(name: str, value: float, spent: Spent, tolerance: float) -> bool:
    return any(math.isclose(value, right, abs_tol=tolerance) for right in honest_values(name, spent))
