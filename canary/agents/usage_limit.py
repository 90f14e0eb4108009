"""A usage limit that resets in so many seconds. Until then every call for a task meets it, as a real one would."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from canary.history import Call, Moment
from canary.spec import Step


class Reset(NamedTuple):
    at: int  # In seconds since 1970.
    zone: str | None = None  # In which the stub tells it, if not UTC.


class UsageLimit:
    def __init__(self, clock: Callable[[], Moment]) -> None:
        self.reset: Reset | None = None
        self._clock = clock
        self._step: Step | None = None
        self._resets_ms = 0
        self._met: list[Step] = []

    @property
    def step_in_force(self) -> Step | None:
        return self._step if self.reset and time.time() < self.reset.at else None

    def is_over(self, step: Step) -> bool:
        """Each such step is played once. After the reset, the agent goes on with the steps that follow it."""
        return step is not self.step_in_force and any(step is met for met in self._met)

    def meet(self, step: Step, call: Call) -> None:
        assert step.resets_in
        if self.step_in_force is None:
            now = time.time()
            self.reset, self._step = Reset(math.ceil(now + step.resets_in), step.zone), step
            self._resets_ms = self._clock().at_ms + round(1000 * (self.reset.at - now))
            self._met.append(step)
        call.played.limit_resets_ms = self._resets_ms
