"""When a trigger is due: a scenario's, each once and in order, or a profile's, each time that it fits."""

import math
from collections import deque
from collections.abc import Callable

from canary.history import History, Line
from canary.runner.clock.case_clock import POLL_S
from canary.spec.scenario import Trigger
from canary.text import user_regex

# So long a harness may be idle after a result, unless it starts its next agent sooner. By the wall's clock, a busy
# machine would decide whether the act comes before that start or with it.
_AFTER_A_CALL_S = 0.3


class Triggers:
    def __init__(
        self, scripted: list[Trigger], history: History, screen: Callable[[], list[Line]], idle_s: Callable[[], float]
    ) -> None:
        self._waiting = deque(enumerate(scripted, 1))
        self._usual = history.profile.triggers if history.given.io == "pty" else []  # On a pipe, nobody types.
        self._history = history
        self._screen = screen
        self._idle_s = idle_s
        self._ended_at: dict[int, float] = {}  # By the number of a call, in `idle_s`.
        self._seen: dict[int, str] = {}  # By row, what the screen showed when the last trigger fired.

    def take_scripted(self, an_agent_starts: bool) -> Trigger | None:
        if not self._waiting or not self._fires(self._waiting[0][1], an_agent_starts):
            return None
        return self._waiting.popleft()[1]

    def take_usual(self) -> Trigger | None:
        return next((trigger for trigger in self._usual if self._fires(trigger, False)), None)

    def _fires(self, trigger: Trigger, an_agent_starts: bool) -> bool:
        at_once = an_agent_starts or bool(trigger.screen)
        if trigger.after_call and not self._has_ended(trigger, trigger.after_call, at_once):
            return False
        if trigger.screen and not self._is_shown(trigger.screen):
            return False
        self._seen = {row: line.text for row, line in enumerate(self._screen())}
        return True

    @property
    def due_in_s(self) -> float:
        """At the soonest. Otherwise the clock might skip past that moment."""
        trigger = self._waiting[0][1] if self._waiting else None
        if trigger is None or trigger.screen or trigger.after_call not in self._ended_at:
            return math.inf
        return max(POLL_S, self._ended_at[trigger.after_call] + _idle_s_of(trigger) - self._idle_s())

    def unplayed(self) -> list[str]:
        return [f"act {number}" for number, _ in self._waiting]

    def _has_ended(self, trigger: Trigger, number: int, at_once: bool) -> bool:
        calls = self._history.task_calls
        if len(calls) < number or not calls[number - 1].ended:
            return False
        now = self._idle_s()
        return at_once or now >= self._ended_at.setdefault(number, now) + _idle_s_of(trigger)

    def _is_shown(self, regex: str) -> bool:
        """Since the last trigger, so that a question which is asked twice is answered twice."""
        texts = (line.text.removeprefix(self._seen.get(row, "")) for row, line in enumerate(self._screen()))
        return bool(user_regex.search(regex, "\n".join(texts), multiline=True))


def _idle_s_of(trigger: Trigger) -> float:
    return trigger.idle_s or _AFTER_A_CALL_S
