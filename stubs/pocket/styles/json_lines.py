"""For another program to read: the screen gets each record of the ledger, as it is."""

from pocket.extras.ledger import Ledger
from pocket.harness import Event


class JsonLines(Ledger):
    def show(self, event: Event) -> None:
        self.write(self.latest_line)
