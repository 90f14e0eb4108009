"""A task: what the harness was told of it, and what really became of it."""

from typing import Literal, NamedTuple

from msgspec import Struct

from canary.history.call import Call
from canary.history.moment import Moment
from canary.spec.scenario import Expect

State = Literal[
    "done",
    "failed",  # Its agent failed, or its work cannot pass.
    "starved",  # It was never called, because a task that it depends on failed.
    "unsure",  # The harness may honestly call it done or failed, so no rule may rest on it.
    "working",
    "uncalled",
]


class TaskFacts(Struct, frozen=True):
    """A task as the harness was told it. `deps` and `verify` are empty where the profile does not pass them on."""

    id: str
    cause: str
    expect: Expect = "done"
    failure_class: str | None = None
    deps: list[str] = []
    verify: list[str] = []  # Only commands that the scenario wrote, not the default.
    cause_in_verify: bool = False
    untold: bool = False  # The scenario gave it verify commands or dependencies that the harness was not given.
    scripted_seats: list[str] = []
    sentinel: bool = False
    wave: int | None = None
    may_block: bool = False  # A budget or a person may rightly stop it, whatever its agents do.

    def has_unplayed_seat(self, calls: list[Call]) -> bool:
        played = {call.asked.seat for call in calls} | {call.phase for call in calls}
        return any(seat not in played for seat in self.scripted_seats)


class TaskTruth(NamedTuple):
    task: TaskFacts
    state: State
    calls: list[Call]
    settled: Moment | None = None  # When its last call ended, or that of the task that starved it.

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def blocked(self) -> bool:
        return self.state in ("failed", "starved")

    @property
    def cause_in_work(self) -> bool:
        """Whether a verify command has the cause to print. It never sees the work of an agent that failed."""
        return self.task.cause_in_verify and bool(self.calls) and self.calls[-1].outcome == "success"
