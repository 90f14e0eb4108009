"""When a hold ends: as soon as all the evidence is in, or `grace_s` after the engine last had other work."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from canary.agents.director import Clock
from canary.model.history import Call, History, Hold, Look
from canary.model.truth import Fate, calls_to_witness, fates
from canary.runner.switchboard import StubLine

# Whether a history, with the one hold that it has, lacks nothing that the checks would ask for.
Satisfied = Callable[[History], bool]


@dataclass
class _Held:
    hold: Hold
    sentinel: bool
    grace_from: float
    next_look: float


class Holds:
    def __init__(self, history: History, clock: Clock, look: Callable[[list[Call]], Look], satisfied: Satisfied):
        self._history = history
        self._clock = clock
        self._look = look
        self._satisfied = satisfied
        self._held: dict[StubLine, _Held] = {}
        self._has_sentinel = any(task.sentinel for task in history.tasks)

    def tend(self, lines: list[StubLine], engine_works: bool) -> StubLine | None:
        """The line whose hold has ended, if one has."""
        now = time.monotonic()
        self._held = {line: self._held.get(line) or self._begin(line, now) for line in lines if line.held}
        scripted = any(not held.sentinel for held in self._held.values())
        for line, held in list(self._held.items()):
            if engine_works or (held.sentinel and scripted):
                held.grace_from = now
            expired = now - held.grace_from >= self._history.profile.grace_s
            if (expired or now >= held.next_look) and self._try_release(held, expired, engine_works):
                del self._held[line]
                for other in self._held.values():
                    other.grace_from = time.monotonic()
                return line  # Whatever the engine did during the look must be seen before the next hold is judged.
        return None

    def excuse(self, seconds: float) -> None:
        """Time that the runner took is not the engine's."""
        for held in self._held.values():
            held.grace_from += seconds

    def _begin(self, line: StubLine, now: float) -> _Held:
        assert line.play
        assert line.play.role
        hold = Hold(line.play.call.number, line.play.role.id, self._clock())
        self._history.holds.append(hold)
        return _Held(hold, line.play.role.sentinel, now, now)

    def _try_release(self, held: _Held, expired: bool, engine_works: bool) -> bool:
        found = fates(self._history)
        began = time.monotonic()
        if not expired and self._is_early(held, found, engine_works):
            held.next_look = began + len(found) / 20_000
            return False
        look = self._look(calls_to_witness(found, held.hold.task_id))
        complete = self._satisfied(
            msgspec.structs.replace(self._history, holds=[msgspec.structs.replace(held.hold, look=look)])
        )
        if complete or expired:
            held.hold.look, held.hold.expired = look, not complete
            return True
        # Look less often the longer it takes, and never so often that looking starves the engine.
        now = time.monotonic()
        held.next_look = now + max(0.01, min(0.2, (now - held.grace_from) / 4), min(0.2, now - began))
        return False

    def _is_early(self, held: _Held, found: dict[str, Fate], engine_works: bool) -> bool:
        """Whether a failure may be yet to come that this hold is there to witness."""
        if self._history.profile.work == "iterations" or (self._has_sentinel and not held.sentinel):
            return False
        on_hold = {other.hold.task_id for other in self._held.values()}
        if engine_works or (held.sentinel and len(on_hold) > 1):
            return True

        def waits_for_hold(fate: Fate) -> bool:
            return any(dep in on_hold or found[dep].state == "uncalled" for dep in fate.task.deps)

        return any(_more_to_come(fate) and not waits_for_hold(fate) for fate in found.values())


def _more_to_come(fate: Fate) -> bool:
    return fate.state == "uncalled" or (bool(fate.calls) and not fate.blocked and fate.awaits_seat)
