"""When a hold ends: as soon as all the evidence is in, or `grace_s` after the harness last had other work."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from canary.agents.call_router import Clock
from canary.history import SIGNALS, Call, History, Hold, Snapshot, TaskTruth, kind_of, task_truths
from canary.history.truth import calls_to_witness
from canary.runner.stubs.script import StubScript

_EARLY_GAP_PER_TASK_S = 1 / 20_000  # To tell that it is too early takes longer the more tasks there are.
_SNAPSHOT_GAP_MIN_S = 0.01
_SNAPSHOT_GAP_MAX_S = 0.2
_GAP_SHARE_OF_WAIT = 1 / 4
# No person interrupts a call in its first instant, when a harness may still debounce signals or have state to save.
_ACT_DELAY_S = 1.0


@dataclass
class _Held:
    hold: Hold
    sentinel: bool
    grace_from: float
    next_snapshot: float
    grace_runs: bool = True


class Holds:
    def __init__(
        self,
        history: History,
        clock: Clock,
        waited_s: Callable[[], float],
        snapshot: Callable[[list[Call]], Snapshot],
        evidence_is_in: Callable[[History], bool],
    ):
        self._history = history
        self._clock = clock
        self._waited_s = waited_s
        self._snapshot = snapshot
        self._evidence_is_in = evidence_is_in
        self._held: dict[StubScript, _Held] = {}
        self._has_sentinel = any(task.sentinel for task in history.tasks)

    def tend(self, scripts: list[StubScript], harness_works: bool) -> StubScript | None:
        """The script whose hold has ended, if one has."""
        now = self._waited_s()
        self._held = {script: self._held.get(script) or self._begin(script, now) for script in scripts if script.held}
        scripted = any(not held.sentinel for held in self._held.values())
        for script, held in list(self._held.items()):
            must_wait = harness_works or (held.sentinel and scripted)
            if must_wait or not held.grace_runs:  # Hours may have been skipped since we last looked.
                held.grace_from = now
            held.grace_runs = not must_wait
            expired = now - held.grace_from >= self._history.profile.grace_s
            if (expired or now >= held.next_snapshot) and self._try_release(held, expired, harness_works):
                del self._held[script]
                for other in self._held.values():
                    other.grace_from = self._waited_s()
                # Whatever the harness did during the snapshot must be seen before the next hold is judged.
                return script
        return None

    @property
    def due_in_s(self) -> float:
        """When the next grace runs out."""
        starts = (held.grace_from for held in self._held.values() if held.grace_runs)
        return min(starts, default=math.inf) + self._history.profile.grace_s - self._waited_s()

    def discount(self, seconds: float) -> None:
        """Time that the runner took is not the harness's."""
        for held in self._held.values():
            held.grace_from += seconds

    def _begin(self, script: StubScript, now: float) -> _Held:
        task = script.stub.script
        assert task
        hold = Hold(script.stub.call.number, task.id, self._clock())
        self._history.holds.append(hold)
        will_act = script.pause and script.pause.trigger and not self._history.did(*SIGNALS)
        return _Held(hold, task.sentinel, now, now + _ACT_DELAY_S if will_act else now)

    def _try_release(self, held: _Held, expired: bool, harness_works: bool) -> bool:
        truths = task_truths(self._history)
        began = self._waited_s()
        if not expired and self._is_early(held, truths, harness_works):
            held.next_snapshot = began + len(truths) * _EARLY_GAP_PER_TASK_S
            return False
        snapshot = self._snapshot(calls_to_witness(truths, held.hold.task_id))
        complete = self._evidence_is_in(
            msgspec.structs.replace(self._history, holds=[msgspec.structs.replace(held.hold, snapshot=snapshot)])
        )
        if complete or expired:
            held.hold.snapshot, held.hold.expired = snapshot, not complete
            return True
        now = self._waited_s()
        held.next_snapshot = now + _snapshot_gap_s(now - held.grace_from, now - began)
        return False

    def _is_early(self, held: _Held, truths: dict[str, TaskTruth], harness_works: bool) -> bool:
        """Whether a failure may be yet to come that this hold is there to witness."""
        if not kind_of(self._history.profile).knows_tasks or (self._has_sentinel and not held.sentinel):
            return False
        on_hold = {other.hold.task_id for other in self._held.values()}
        if harness_works or (held.sentinel and len(on_hold) > 1):
            return True

        def waits_for_hold(truth: TaskTruth) -> bool:
            return any(dep in on_hold or truths[dep].state == "uncalled" for dep in truth.task.deps)

        return any(_more_to_come(truth) and not waits_for_hold(truth) for truth in truths.values())


def _snapshot_gap_s(waited_s: float, snapshot_took_s: float) -> float:
    """Snapshots come less often the longer a hold lasts, and never so often that taking them starves the harness."""
    wanted_s = max(waited_s * _GAP_SHARE_OF_WAIT, snapshot_took_s)
    return max(_SNAPSHOT_GAP_MIN_S, min(_SNAPSHOT_GAP_MAX_S, wanted_s))


def _more_to_come(truth: TaskTruth) -> bool:
    return truth.state == "uncalled" or (
        bool(truth.calls) and not truth.blocked and truth.task.has_unplayed_seat(truth.calls)
    )
