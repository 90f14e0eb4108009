"""When a person does something: a scenario's `[[act]]`, each once and in order, or a profile's `[[answer]]`."""

from collections import deque
from collections.abc import Callable

from canary.history.history import History, Line
from canary.spec.scenario import Intervention
from canary.text import user_regex

_AFTER_A_CALL_MS = 300  # So long a harness has to take the result in, unless it starts its next agent sooner.


class Interventions:
    def __init__(self, acts: list[Intervention], history: History, screen: Callable[[], list[Line]]) -> None:
        self._waiting = deque(enumerate(acts, 1))
        self._history = history
        self._screen = screen
        self._seen: dict[int, str] = {}  # By row, what the screen showed at the last act.

    def take_due(self, now_ms: int, an_agent_starts: bool = False) -> Intervention | None:
        if not self._waiting:
            return None
        _, act = self._waiting[0]
        if act.after_call and not self._has_ended(act.after_call, now_ms, at_once=an_agent_starts or bool(act.screen)):
            return None
        if act.screen and not self._is_shown(act.screen):
            return None
        self._waiting.popleft()
        self._take_note_of_screen()
        return act

    def usual_answer(self) -> str | None:
        """The keys for a question that is newly shown. On a pipe, there is nobody to type them."""
        answers = self._history.profile.answer if self._history.io == "pty" else []
        keys = next((answer.keys for answer in answers if self._is_shown(answer.screen)), None)
        if keys:
            self._take_note_of_screen()
        return keys

    def _take_note_of_screen(self) -> None:
        self._seen = {row: line.text for row, line in enumerate(self._screen())}

    def unplayed(self) -> list[str]:
        return [f"act {number}" for number, _ in self._waiting]

    def _has_ended(self, number: int, now_ms: int, at_once: bool) -> bool:
        calls = self._history.task_calls
        ended = calls[number - 1].ended if len(calls) >= number else None
        return ended is not None and (at_once or now_ms >= ended.at_ms + _AFTER_A_CALL_MS)

    def _is_shown(self, regex: str) -> bool:
        """Since the last act, so that a question which is asked twice is answered twice."""
        texts = (line.text.removeprefix(self._seen.get(row, "")) for row, line in enumerate(self._screen()))
        return bool(user_regex.search(regex, "\n".join(texts), multiline=True))
