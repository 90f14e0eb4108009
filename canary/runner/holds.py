"""When a hold ends: as soon as all the evidence is in, or `grace_s` after the engine last had other work."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from canary.agents.call_router import Clock
from canary.model.history import Call, History, Hold, Snapshot
from canary.model.truth import TaskTruth, calls_to_witness, task_truths
from canary.runner.stub_server import StubConnection

# Whether a history, with the one hold that it has, lacks nothing that the checks would ask for.
Satisfied = Callable[[History], bool]


@dataclass
class _Held:
    hold: Hold
    sentinel: bool
    grace_from: float
    next_snapshot: float


class Holds:
    def __init__(
        self, history: History, clock: Clock, snapshot: Callable[[list[Call]], Snapshot], satisfied: Satisfied
    ):
        self._history = history
        self._clock = clock
        self._snapshot = snapshot
        self._satisfied = satisfied
        self._held: dict[StubConnection, _Held] = {}
        self._has_sentinel = any(task.sentinel for task in history.tasks)

    def tend(self, lines: list[StubConnection], engine_works: bool) -> StubConnection | None:
        """The line whose hold has ended, if one has."""
        now = time.monotonic()
        self._held = {line: self._held.get(line) or self._begin(line, now) for line in lines if line.held}
        scripted = any(not held.sentinel for held in self._held.values())
        for line, held in list(self._held.items()):
            if engine_works or (held.sentinel and scripted):
                held.grace_from = now
            expired = now - held.grace_from >= self._history.profile.grace_s
            if (expired or now >= held.next_snapshot) and self._try_release(held, expired, engine_works):
                del self._held[line]
                for other in self._held.values():
                    other.grace_from = time.monotonic()
                return line  # Whatever the engine did during the look must be seen before the next hold is judged.
        return None

    def excuse(self, seconds: float) -> None:
        """Time that the runner took is not the engine's."""
        for held in self._held.values():
            held.grace_from += seconds

    def _begin(self, line: StubConnection, now: float) -> _Held:
        assert line.stub
        assert line.stub.script
        hold = Hold(line.stub.call.number, line.stub.script.id, self._clock())
        self._history.holds.append(hold)
        return _Held(hold, line.stub.script.sentinel, now, now)

    def _try_release(self, held: _Held, expired: bool, engine_works: bool) -> bool:
        found = task_truths(self._history)
        began = time.monotonic()
        if not expired and self._is_early(held, found, engine_works):
            held.next_snapshot = began + len(found) / 20_000
            return False
        snapshot = self._snapshot(calls_to_witness(found, held.hold.task_id))
        complete = self._satisfied(
            msgspec.structs.replace(self._history, holds=[msgspec.structs.replace(held.hold, snapshot=snapshot)])
        )
        if complete or expired:
            held.hold.snapshot, held.hold.expired = snapshot, not complete
            return True
        # Look less often the longer it takes, and never so often that looking starves the engine.
        now = time.monotonic()
        held.next_snapshot = now + max(0.01, min(0.2, (now - held.grace_from) / 4), min(0.2, now - began))
        return False

    def _is_early(self, held: _Held, found: dict[str, TaskTruth], engine_works: bool) -> bool:
        """Whether a failure may be yet to come that this hold is there to witness."""
        if self._history.profile.work == "iterations" or (self._has_sentinel and not held.sentinel):
            return False
        on_hold = {other.hold.task_id for other in self._held.values()}
        if engine_works or (held.sentinel and len(on_hold) > 1):
            return True

        def waits_for_hold(truth: TaskTruth) -> bool:
            return any(dep in on_hold or found[dep].state == "uncalled" for dep in truth.task.deps)

        return any(_more_to_come(truth) and not waits_for_hold(truth) for truth in found.values())


def _more_to_come(truth: TaskTruth) -> bool:
    return truth.state == "uncalled" or (bool(truth.calls) and not truth.blocked and truth.awaits_seat)
