"""Virtual time: what is due when, and the delays that a scenario's `timing` gives."""

import heapq
import random
from collections.abc import Callable

from canary.history import Moment

Action = Callable[[], object]

_SPREAD_MS_MAX = 60  # Draws are cubed, so most tasks are quick and their events fall in one tick.


class Scheduler:
    def __init__(self) -> None:
        self.now_ms = 0
        self.pending = 0  # Actions other than those that merely repeat.
        self._heap: list[tuple[int, int, Action, bool]] = []
        self._seq = 0

    def moment(self) -> Moment:
        self._seq += 1
        return Moment(self._seq, self.now_ms)

    def after(self, delay_ms: int, action: Action, repeats: bool = False) -> None:
        self._seq += 1
        if not repeats:
            self.pending += 1
        heapq.heappush(self._heap, (self.now_ms + delay_ms, self._seq, action, repeats))

    def run_next(self) -> bool:
        """Returns whether the action was news, and no mere repeat."""
        self.now_ms, _, action, repeats = heapq.heappop(self._heap)
        if not repeats:
            self.pending -= 1
        action()
        return not repeats

    def clear(self) -> None:
        self._heap.clear()
        self.pending = 0


class TaskDelays:
    """One task's delays. Each task draws its own, so that the others keep theirs when a shrinker removes it."""

    def __init__(self, timing: int, name: str) -> None:
        self.draw: Callable[[], float] = random.Random(f"{timing}/{name}").random if timing else lambda: 0.5
        self._spread_ms = _SPREAD_MS_MAX * self.draw() ** 3 if timing else 0.0

    def delay_ms(self) -> int:
        return 1 + int(self._spread_ms * self.draw() ** 2)
