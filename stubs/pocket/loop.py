"""The loop: gives an agent one prompt, round after round, until it says that all is done or the rounds run out."""

from pocket.harness import Harness

MARKER = "NOTHING_LEFT"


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
            return False
        self.tell_success(name)
        return self.last_call_of(name).reply.ends_with(MARKER)

    def what_is_left(self) -> str:
        return f"the limit of {self.options.rounds} rounds was reached"
