"""All that the harness claimed: by the profile's patterns where it has them, and else by the words of its twins."""

import functools
from typing import Literal

from canary.history import Call, History, Line, Moment, kind_of
from canary.history.screen import Block, find_blocks
from canary.reading.claims import Claim, Pairing, Statement
from canary.reading.own_lines import OwnLine, OwnLines, Shape, shown_lines
from canary.reading.twin_words import TwinWords, went_well
from canary.reading.wording import names_a_success

PatternKey = Literal["done", "failed", "success"]

_CALLS_TO_SHOW_DONE = 2  # A loop may close its last call in other words, so one call proves nothing.


class Told:
    """Each part is worked out when a rule first asks for it."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._task_ids = {task.id for task in history.tasks}
        self._twin = history.twin if history.twin and history.twin.work_calls else None
        self._ids = self._task_ids | {task.id for task in self._twin.tasks} if self._twin else self._task_ids
        # A loop's own idea of its tasks is not ours, so its lines name none.
        self._known_ids = self._task_ids if kind_of(history.profile).knows_tasks else set()
        self.own = OwnLines(history, self._ids)
        self._matches: dict[PatternKey, list[Block]] = {}

    @functools.cached_property
    def healthy(self) -> TwinWords | None:
        return TwinWords(self._twin, self._history.failing_twin, self._ids) if self._twin else None

    # The profile's patterns.

    def matches(self, key: PatternKey) -> list[Block]:
        if key not in self._matches:
            self._matches[key] = _matches_in(self._history, key)
        return self._matches[key]

    def misreads(self, key: Literal["done", "success"]) -> bool:
        """Whether the pattern matches neither here nor in a twin in which it must."""
        twin = self._twin
        if not getattr(self._history.profile.terminal, key) or twin is None:
            return False
        if self.matches(key) or _matches_in(twin, key):
            return False
        return went_well(twin) if key == "success" else len(twin.work_calls) >= _CALLS_TO_SHOW_DONE

    def is_seen_to_match(self, key: Literal["done", "success"]) -> bool:
        """Whether the profile has this pattern, and it matches here or in the twin."""
        return bool(self.matches(key) or (self._twin and _matches_in(self._twin, key)))

    @functools.cached_property
    def done(self) -> list[Claim]:
        twin = self._twin
        may_repeat = twin is not None and len(_matches_in(twin, "done")) > len(twin.work_calls)
        return self._pairing.claims(self._statements("done"), lambda call: call.may_be_called_done, may_repeat)

    @functools.cached_property
    def failed(self) -> list[Claim]:
        return self._pairing.claims(self._statements("failed"), lambda call: call.may_be_called_failed, may_repeat=True)

    def _statements(self, key: PatternKey) -> list[Statement]:
        statements = []
        for match in self.matches(key):
            line, given = match.lines[0], match.fields.get("taskId")
            if given in self._known_ids:
                statements.append(Statement(line, given))
            # A pattern may also match what an agent wrote, which is no claim of the harness's.
            elif self.own.agent_text.own_part(line.text):
                statements.append(self._statement(self.own.of(line)))
        return statements

    # The words that the twin taught.

    @functools.cached_property
    def learned_done(self) -> dict[Shape, list[Claim]]:
        """For each line of success that follows every healthy call, the calls that it follows here."""
        if self.healthy is None or self.is_seen_to_match("done"):
            return {}
        claims = {}
        for shape in sorted(self.healthy.after_each_call):
            statements = [self._statement(own) for own in self.own.all if self.healthy.claim_in(own) == shape]
            may_repeat = self.healthy.counts[shape] > len(self.healthy.twin.work_calls)
            claims[shape] = self._pairing.claims(statements, lambda call: call.may_be_called_done, may_repeat)
        return claims

    @functools.cached_property
    def learned_success(self) -> list[OwnLine]:
        """The lines with which the healthy run closed."""
        if self.healthy is None or self.is_seen_to_match("success"):
            return []
        return [own for own in self.own.all if own.shape in self.healthy.after_the_run]

    @functools.cached_property
    def new_lines(self) -> list[OwnLine]:
        """Those of a shape that neither the healthy run has, nor this run before its first call."""
        calls = self._history.task_calls
        first_call = calls[0].started if calls else Moment(0, 0)
        usual = {own.shape for own in self.own.all if own.at < first_call}
        healthy = self.healthy
        if healthy is None:
            return [own for own in self.own.all if own.shape not in usual]
        usual |= set(healthy.counts)
        return [
            own
            for own in self.own.all
            if healthy.fails_by_its_number(own) or not (own.shape in usual or healthy.claim_in(own))
        ]

    @functools.cached_property
    def failure_lines(self) -> list[OwnLine]:
        healthy = self.healthy
        return [
            own
            for own in self.new_lines
            if own.shape.reads_as_failure or (healthy and healthy.fails_by_its_number(own))
        ]

    def trouble_after(self, moment: Moment) -> OwnLine | None:
        """The first line in which it says, in whatever words, something that it never does when all goes well."""
        return next((own for own in self.troubles if own.at > moment), None)

    @functools.cached_property
    def troubles(self) -> list[OwnLine]:
        healthy, survey = self.healthy, self._history.survey
        if healthy is None:
            return self.failure_lines
        surveyed = (
            TwinWords(survey, None, self._ids | {task.id for task in survey.tasks})
            if survey and survey.work_calls
            else healthy
        )

        def is_trouble(own: OwnLine) -> bool:
            if healthy.fails_by_its_number(own):
                return True
            if own.shape in healthy.counts or own.shape in surveyed.counts:
                return False
            is_new = healthy.has_new_words(own) and surveyed.has_new_words(own)
            return own.shape.reads_as_failure or (is_new and not names_a_success(own.text))

        return list(filter(is_trouble, self.own.all))

    def is_its_usual_ending(self, lines: list[Line]) -> bool:
        """One of them closes the healthy run. None opens it, as would one from a buffer that a crash empties."""
        if self.healthy is None:
            return False
        shapes = {self.own.of(line).shape for line in lines}
        return any(own.shape in shapes for own in self.healthy.closing) and not shapes & self.healthy.opening

    # Whom a line is about.

    def tasks_named_by(self, own: OwnLine) -> set[str]:
        return self._known_ids & (self.healthy.tasks_named_by(own) if self.healthy else own.task_ids)

    def is_about(self, own: OwnLine, call: Call) -> bool:
        """By the task that it names, by its number, or else by when it was printed."""
        if own.at < call.started:
            return False
        if named := self.tasks_named_by(own):
            return call.task_id in named
        calls = self._history.work_calls
        if own.ordinal and call in calls[own.ordinal - 1 : own.ordinal]:
            return True
        assert call.ended
        return not any(call.ended < later.started < own.at for later in calls)

    def _statement(self, own: OwnLine) -> Statement:
        named = self.tasks_named_by(own)
        return Statement(own.line, named.pop() if len(named) == 1 else None, own.ordinal)

    @functools.cached_property
    def _pairing(self) -> Pairing:
        ordinals = {one.ordinal for one in (*self._statements("done"), *self._statements("failed"))}
        if healthy := self.healthy:
            ordinals |= {own.ordinal for own in self.own.all if own.shape in healthy.after_each_call}
            ordinals |= {own.ordinal for own in self.failure_lines}
        return Pairing(self._history.work_calls, {ordinal for ordinal in ordinals if ordinal is not None})


def _matches_in(history: History, key: PatternKey) -> list[Block]:
    pattern = getattr(history.profile.terminal, key)
    return shown_matches(pattern, history) if pattern else []


def shown_matches(pattern: str, history: History) -> list[Block]:
    return find_blocks(pattern, shown_lines(history))
