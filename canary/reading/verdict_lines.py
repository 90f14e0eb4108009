"""The lines that may be the harness's verdict on a call or on the run, the likeliest first.

A line that reads as no verdict may be one in another language. That is a guess, to be tried against other runs.
"""

import re

from canary.history import History
from canary.reading.own_lines import OwnLine, shown_lines
from canary.reading.told import Told
from canary.reading.twin_words import TwinWords
from canary.reading.uncaught import is_part_of_a_stack_trace
from canary.reading.wording import WORK_IS_LEFT, is_about_another_step, is_emphatic, speaks_of_a_wait

_SHELLS_OWN = re.compile(r"^Killed$|\d Killed  ")  # How a shell reports a child that a signal has ended.


def on_a_good_call(healthy: TwinWords, may_guess: bool) -> list[OwnLine]:
    claims = [own for own in healthy.repeated if own.shape in healthy.after_each_call]
    if claims or not may_guess:
        return claims
    guesses = [own for own in healthy.repeated if _may_be_a_verdict(own) and not WORK_IS_LEFT.search(own.text)]
    return [own for own in guesses if own.ordinal or own.task_ids or _counts_up(own, healthy.repeated)]


def on_a_good_run(healthy: TwinWords) -> list[OwnLine]:
    claims = [own for own in healthy.closing if own.shape in healthy.after_the_run]
    if claims:
        return sorted(claims, key=lambda own: not is_emphatic(own.text))
    return [own for own in reversed(healthy.closing) if _may_be_a_verdict(own)]


def on_a_failed_task(history: History, task_id: str) -> list[OwnLine]:
    """The lines about its calls that the twin lacks. A harness that dies with a stack trace gives no verdict."""
    told = Told(history)
    healthy = told.healthy
    if healthy is None or any(is_part_of_a_stack_trace(line.text) for line in shown_lines(history)):
        return []
    calls = [call for call in history.work_calls if call.task_id == task_id and call.ended]
    number = [task.id for task in history.tasks].index(task_id) + 1

    def says_whose(own: OwnLine) -> bool:
        return bool(own.ordinal or told.tasks_named_by(own) or _has_number(own, number))

    def is_a_guess(own: OwnLine) -> bool:
        """One that quotes the agent must say what it is about."""
        if not healthy.has_new_words(own) or speaks_of_a_wait(own.text):
            return False
        return says_whose(own) or _may_be_a_verdict(own)

    new_lines = [own for own in told.new_lines if not _SHELLS_OWN.search(own.line.text)]
    about_it = [own for own in new_lines if any(told.is_about(own, call) for call in calls)]
    lines = [own for own in about_it if own in told.failure_lines or is_a_guess(own)]
    return sorted(lines, key=lambda own: (own not in told.failure_lines, not says_whose(own), own.quotes_an_agent))


def _may_be_a_verdict(own: OwnLine) -> bool:
    return not (is_about_another_step(own.text) or speaks_of_a_wait(own.text) or own.quotes_an_agent)


def _counts_up(own: OwnLine, lines: list[OwnLine]) -> bool:
    """Whether the first line of its shape has a 1, the second a 2, and so on."""
    alike = [other for other in lines if other.shape == own.shape]
    return all(_has_number(one, number) for number, one in enumerate(alike, 1))


def _has_number(own: OwnLine, number: int) -> bool:
    return bool(re.search(rf"(?<![\d.:])0*{number}(?!\d|[.:]\d)", own.text))
