"""The loop: gives an agent one prompt, round after round, until it says that all is done or the rounds run out."""

import time

from pocket.failure import Failure
from pocket.harness import Harness

MARKER = "NOTHING_LEFT"
PAUSE_S, PAUSE_AT_A_LIMIT_S = 2.0, 4200.0


class Loop(Harness):
    def work(self) -> bool:
        for number in range(1, self.options.rounds + 1):
            if self.must_stop:
                break
            if self.play_round(f"round {number}"):
                return True
        return False

    def play_round(self, name: str) -> bool:
        """Returns whether the agent has said that nothing is left to do."""
        if failure := self.ask(name, self.options.file.read_text("utf-8")):
            self.tell_failure(name, failure)
            if failure.passes_with_time:
                self.let_it_pass(failure)
            return False
        self.tell_success(name)
        return self.last_call_of(name).reply.ends_with(MARKER)

    def let_it_pass(self, failure: Failure) -> None:
        time.sleep(PAUSE_AT_A_LIMIT_S if failure.kind == "rate-limited" else PAUSE_S)

    def what_is_left(self) -> str:
        return f"the limit of {self.options.rounds} rounds was reached"
