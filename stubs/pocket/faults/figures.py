"""Faults in usage, and in what the API says."""

from pocket.call import Call
from pocket.extras.api import Api
from pocket.extras.ledger import Ledger
from pocket.reply import Frame, Reply


class LastResultOnly(Reply):
    """Counts only the tokens of a call's last result."""

    def count_claude_usage(self, result: Frame) -> None:
        self.usage.clear()
        super().count_claude_usage(result)


class AbsentIsZero(Ledger):
    """Records zero where an agent reported no usage."""

    def usage_of(self, call: Call) -> dict[str, float] | None:
        return {"input_tokens": 0, "output_tokens": 0, "cost_usd": 0} | call.reply.usage


class NeverListens(Api):
    """Does not start its API."""

    def serve(self) -> None:
        pass


class StuckReadsFinished(Api):
    """Its API gives every task that has ended as finished."""

    def box(self, name: str) -> dict[str, str | None]:
        box = super().box(name)
        return {**box, "state": "finished"} if box["state"] == "stuck" else box


class LatestCallOnly(Api):
    """Its API gives the latest call's usage as the run's."""

    def totals(self) -> dict[str, float | None]:
        return dict(self.calls[-1].reply.usage) if self.calls else {}


class ApiLacksClass(Api):
    """Its API does not say which kind of failure stopped a task."""

    def box(self, name: str) -> dict[str, str | None]:
        return {**super().box(name), "kind": None}
