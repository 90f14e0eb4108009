"""Waits after a failure, and says so. Stops when more calls would only waste money."""

import time

from pocket.failure import Failure
from pocket.harness import Harness

FAILURES_IN_A_ROW_MAX = 3
_FIRST_WAIT_S = 0.25
_RATE_LIMIT_WAIT_S = 60.0
_POLL_S = 0.05


class BackOff(Harness):
    failures_in_a_row = 0
    wait_s = 0.0

    def ask(self, name: str, prompt: str) -> Failure | None:
        if self.wait_s:
            self.pause()
        if self.interrupted_by:
            return Failure("interrupted", "it was interrupted before it began")
        failure = super().ask(name, prompt)
        if failure:
            self.count(failure)
        else:
            self.failures_in_a_row, self.wait_s = 0, 0.0
        return failure

    def count(self, failure: Failure) -> None:
        self.failures_in_a_row += 1
        self.wait_s = _RATE_LIMIT_WAIT_S if failure.kind == "rate-limited" else _FIRST_WAIT_S * self.failures_in_a_row
        if failure.is_hopeless:
            self.gave_up_because = f"no call can succeed until this is fixed: {failure.why}"
        elif self.failures_in_a_row >= FAILURES_IN_A_ROW_MAX:
            self.gave_up_because = f"{self.failures_in_a_row} calls in a row have failed"

    def let_it_pass(self, failure: Failure) -> None:
        """It has a pause of its own, before the next call."""

    def pause(self) -> None:
        self.tell("wait", f"Waiting {self.wait_s:g}s before the next call")
        until = time.monotonic() + self.wait_s
        while time.monotonic() < until and not self.interrupted_by:
            time.sleep(_POLL_S)
