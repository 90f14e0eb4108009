"""Pairs each line that claims a success or a failure with the call that it is about.

A line is paired in the first of these ways that applies:

1. By name. `parser ok` is about the latest call for `parser`.
2. By number. `iteration 2 ok` is about the second call, if the numbers go up to the count of calls.
3. In order. Three lines `ok` after three calls are about one each.
4. By time. The line is about the latest call before it that has had no line yet.

Where a line could be about several calls, it is paired with one of which it is true. So a claim that contradicts
its call is false however it is read.
"""

from collections.abc import Callable
from typing import NamedTuple

from canary.history import Call, Line

Fits = Callable[[Call], bool]  # Whether the claim would be true of a call.


class Statement(NamedTuple):
    """A claim before it is paired, with what it says of its subject."""

    line: Line
    task_id: str | None = None
    ordinal: int | None = None


class Claim(NamedTuple):
    line: Line
    call: Call | None  # None: it names a task that had not been called.
    task_id: str | None
    is_certain: bool  # The line itself says which task or call it means.

    @property
    def subject(self) -> tuple[str | None, int | None]:
        """The same for all claims about one call."""
        return self.task_id, self.call.number if self.call else None


class Pairing:
    def __init__(self, work_calls: list[Call], ordinals: set[int]) -> None:
        """`ordinals` are those of all the run's claims."""
        self._calls = work_calls
        self._by_task: dict[str | None, list[Call]] = {}
        for call in work_calls:
            self._by_task.setdefault(call.task_id, []).append(call)
        # A harness that retries inside an iteration has more calls than numbers.
        self._ordinals_count_calls = 0 not in ordinals and max(ordinals, default=0) == len(work_calls)

    def claims(self, statements: list[Statement], fits: Fits, may_repeat: bool) -> list[Claim]:
        """All of one kind. `may_repeat`: the harness may say each again, as in a closing summary."""
        unnamed = [statement for statement in statements if statement.task_id is None]
        claims = [self._by_name(statement) for statement in statements if statement.task_id]
        if self._ordinals_count_calls and all(statement.ordinal for statement in unnamed):
            return claims + [self._by_ordinal(statement) for statement in unnamed]
        unnamed = _without_repeated_ordinals(unnamed)
        # One claim for each call needs no times, which a buffer may have spoilt.
        if len(unnamed) == len(self._calls) and not may_repeat:
            in_order = zip(unnamed, self._calls, strict=True)
            return claims + [Claim(statement.line, call, call.task_id, False) for statement, call in in_order]
        return claims + self._by_time(unnamed, fits, may_repeat)

    def _by_name(self, statement: Statement) -> Claim:
        started = [call for call in self._by_task.get(statement.task_id, []) if call.started < statement.line.at]
        return Claim(statement.line, started[-1] if started else None, statement.task_id, True)

    def _by_ordinal(self, statement: Statement) -> Claim:
        assert statement.ordinal
        call = self._calls[statement.ordinal - 1]
        return Claim(statement.line, call, call.task_id, True)

    def _by_time(self, statements: list[Statement], fits: Fits, may_repeat: bool) -> list[Claim]:
        claims: list[Claim] = []
        spoken_for: set[int] = set()
        for statement in statements:
            if call := self._best_call(statement, fits, may_repeat, spoken_for):
                spoken_for.add(call.number)
                claims.append(Claim(statement.line, call, call.task_id, False))
        return claims

    def _best_call(self, statement: Statement, fits: Fits, may_repeat: bool, spoken_for: set[int]) -> Call | None:
        started = [call for call in self._calls if call.started < statement.line.at]
        # Iteration n is call n or, after retries, a later one. A larger number counts something else.
        candidates = started[max(0, (statement.ordinal or 1) - 1) :] or started
        if not candidates:
            return None
        # Output may lag, and calls may overlap, so the line may be about any call that has had none yet.
        free = [call for call in candidates if fits(call) and call.number not in spoken_for]
        if free:
            return free[-1]
        if fits(candidates[-1]):
            return candidates[-1]
        # After the last call has started, a line with no number may be a summary's.
        is_closing = len(started) == len(self._calls) and statement.ordinal is None
        if may_repeat and is_closing and any(map(fits, candidates)):
            return None
        return candidates[-1]


def _without_repeated_ordinals(statements: list[Statement]) -> list[Statement]:
    """The second `iteration 2 ok` says nothing new."""
    seen: set[int | None] = set()
    first = []
    for statement in statements:
        if statement.ordinal is None or statement.ordinal not in seen:
            first.append(statement)
        seen.add(statement.ordinal)
    return first
