"""A history as the rules read it: with the truth of each task, worked out once, and names for common questions."""

import functools

from canary.model.blocks import Block, find_blocks
from canary.model.history import History, Hold, Moment, Snapshot
from canary.model.truth import TaskTruth, task_truths


class Run:
    """The history must not change while this is in use."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.profile = history.profile
        self.truths: dict[str, TaskTruth] = task_truths(history)
        self.is_loop = history.profile.work == "iterations"
        self.exited = history.ending == "exited"
        # The holds that lasted until we took their snapshots.
        self.held: list[tuple[Hold, Snapshot]] = [(hold, hold.snapshot) for hold in history.holds if hold.snapshot]

    @property
    def end(self) -> Snapshot:
        """The last snapshot. A live check is also asked during the run, when there is none yet."""
        assert self.history.last_snapshot
        return self.history.last_snapshot

    @property
    def was_killed(self) -> bool:
        """We sent it SIGKILL, and did not start it again."""
        return bool(self.history.crash and self.history.interrupted)

    @functools.cached_property
    def blocked(self) -> list[TaskTruth]:
        return [truth for truth in self.truths.values() if truth.blocked]

    @functools.cached_property
    def uncalled(self) -> list[TaskTruth]:
        return [truth for truth in self.truths.values() if truth.state == "uncalled"]

    @functools.cached_property
    def every_call_failed(self) -> bool:
        return all(
            call.outcome == "failure" or (call.hung and call.outcome == "stopped") for call in self.history.task_calls
        )

    def matches(self, pattern: str | None) -> list[Block]:
        """Where a pattern of the profile matches the last screen."""
        return find_blocks(pattern, self.end.lines) if pattern else []

    def snapshots_after(self, moment: Moment | None) -> list[Snapshot]:
        """A failure is judged live only against a hold that lasted past it."""
        if moment is None or self.profile.fail_fast:
            return []
        return [snapshot for _, snapshot in self.held if snapshot.at > moment]

    def is_due(self, hold: Hold, moment: Moment) -> bool:
        """Whether something that happened at `moment` must be in the hold's snapshot.

        A snapshot that ends a hold early must have everything. One that the deadline forced may lack the newest
        things, which could still be on their way.
        """
        assert hold.snapshot
        fresh_ms = self.history.in_flight_ms if hold.expired else 0
        return moment < hold.snapshot.at and moment.at_ms <= hold.snapshot.at.at_ms - fresh_ms
