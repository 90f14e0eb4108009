"""A history as the rules read it: with the truth of each task, worked out once, and names for common questions."""

import functools
import re

from msgspec.structs import replace

from canary.history import SIGNALS, Call, Duty, History, Hold, Line, Moment, Snapshot, TaskTruth, kind_of, task_truths
from canary.history.screen import Block, find_blocks
from canary.history.steps import FailedStep, failed_steps
from canary.reading.own_lines import OwnLine
from canary.reading.told import Told
from canary.reading.wording import INTERRUPT, PRESS_AGAIN, reads_as_a_verdict, speaks_of_the_limit


class Run:
    """The history must not change while this is in use."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.profile = history.profile
        self.truths: dict[str, TaskTruth] = task_truths(history)
        self.given, self.seen, self.left = history.given, history.seen, history.left
        self.excuse = history.excuse
        self.kind = kind_of(history.profile)
        # The tasks that the harness knows by their ids.
        self.own_tasks = self.truths if self.kind.knows_tasks else {}
        self.closing_marker = self.kind.marker_that_ends_the_run(history.profile)
        self.exited = history.seen.ending == "exited"
        # The holds that lasted until we took their snapshots.
        self.held: list[tuple[Hold, Snapshot]] = [(hold, hold.snapshot) for hold in history.holds if hold.snapshot]

    @property
    def end(self) -> Snapshot:
        """The last snapshot. A live check is also asked during the run, when there is none yet."""
        assert self.seen.last_snapshot
        return self.seen.last_snapshot

    @property
    def was_killed(self) -> bool:
        """We sent it SIGKILL, and did not start it again."""
        return bool(self.seen.crash and self.history.interruption)

    @functools.cached_property
    def blocked(self) -> list[TaskTruth]:
        return [truth for truth in self.truths.values() if truth.blocked]

    @functools.cached_property
    def failed_steps(self) -> list[FailedStep]:
        return failed_steps(self.history)

    @functools.cached_property
    def uncalled(self) -> list[TaskTruth]:
        return [truth for truth in self.truths.values() if truth.state == "uncalled"]

    @functools.cached_property
    def failure_of_the_run(self) -> str | None:
        return self.kind.failure_of_the_run(self.history, self.truths)

    @property
    def abandoned(self) -> list[Call]:
        return [call for call in self.history.calls if call.was_abandoned]

    @property
    def task_field(self) -> str | None:
        """The field of the journal's records that holds the ids of our tasks."""
        journal = self.profile.journal
        return journal.task_id if journal and self.kind.knows_tasks else None

    @functools.cached_property
    def all_healthy(self) -> bool:
        """Every call that was made did its work and succeeded."""
        if self.excuse(Duty.ACCEPT_WORK):
            return False
        called = [truth for truth in self.truths.values() if truth.calls]
        return all(truth.task.expect == "done" and not truth.task.may_block for truth in called) and all(
            call.outcome == "success" and not call.played.declined for call in self.history.task_calls
        )

    @property
    def has_work_left(self) -> bool:
        """Some task has had no call that succeeded."""
        return not all(any(call.may_be_called_done for call in truth.calls) for truth in self.truths.values())

    @property
    def awaits_marker(self) -> bool:
        """A marker would end the run, and no agent has said it. Of a recorded reply, we cannot tell."""
        if not self.closing_marker:
            return False
        return not any(call.played.said_marker or call.played.replayed for call in self.history.calls)

    @functools.cached_property
    def told(self) -> Told:
        return Told(self.history)

    @functools.cached_property
    def tasks_with_a_block(self) -> set[str | None]:
        return {block.fields.get("taskId") for block in self.matches(self.profile.terminal.block)}

    def said_after_interrupt(self, words: re.Pattern[str]) -> bool:
        interrupt = self.history.interruption
        if interrupt is None:
            return False
        return any(words.search(self.told.own.of(line).text) for line in self.end.lines if line.at > interrupt.at)

    @property
    def asks_to_confirm_interrupt(self) -> bool:
        """As in `press Ctrl-C again to quit`. One that offers to force it has begun to stop."""
        if len(self.history.did(*SIGNALS)) > 1:
            return False
        return self.said_after_interrupt(PRESS_AGAIN) and not self.said_after_interrupt(INTERRUPT)

    def name_of(self, call: Call) -> str:
        return self.kind.name_of(self.history, call)

    def name_of_task(self, task_id: str) -> str:
        return self.kind.name_of_task(self.history, task_id)

    @property
    def marker(self) -> str:
        """The words for it in a message."""
        marker = self.profile.agent.says_done
        return f"your marker `{marker}`" if marker and "{" not in marker else "your marker"

    @functools.cached_property
    def failing_twin(self) -> "Run | None":
        """What it does there, it does after any failure."""
        twin = self.history.failing_twin
        return Run(replace(twin, twin=self.history.twin, failing_twin=twin)) if twin and twin.task_calls else None

    @property
    def unsettled(self) -> list[str]:
        """The tasks from which it had not moved on when its run ended."""
        calls = self.history.task_calls
        moved_on = {call.task_id for call in calls if call.ended and call.ended < calls[-1].started}
        last = {call.task_id for call in calls[-1:]}
        return [task_id for task_id in self.truths if task_id in last or task_id not in moved_on]

    @property
    def failed_tasks(self) -> list[str]:
        return [truth.id for truth in self.truths.values() if truth.state == "failed"]

    def own_line_after(self, moment: Moment) -> Line | None:
        """The first in which it speaks for itself."""
        return next((own.line for own in self.told.own.all if own.at > moment and not own.quotes_an_agent), None)

    @property
    def closing_lines(self) -> list[OwnLine]:
        """Its own since its last call, the latest first."""
        calls = self.history.task_calls
        since = calls[-1].answered or calls[-1].ended or calls[-1].started if calls else Moment(0, 0)
        return [own for own in reversed(self.told.own.all) if own.at > since and not own.quotes_an_agent]

    @property
    def last_words(self) -> Line | None:
        return next((own.line for own in self.closing_lines), None)

    @property
    def closing_verdict(self) -> Line | None:
        """Its last words, if they say how the run went. They are then printed near its exit."""
        last = self.closing_lines[:1]
        return next((own.line for own in last if reads_as_a_verdict(own.text) or speaks_of_the_limit(own.text)), None)

    def matches(self, pattern: str | None) -> list[Block]:
        """Where a pattern of the profile matches the last screen."""
        return find_blocks(pattern, self.end.lines) if pattern else []

    def names(self, own: OwnLine, call: Call) -> bool:
        """Whether the line names that call: by the id of its task or, in a loop, by its number."""
        is_named = self.told.tasks_named_by(own) == {call.task_id}
        return is_named or self.kind.call_numbered(self.history, own.ordinal) is call

    def snapshots_after(self, moment: Moment | None) -> list[Snapshot]:
        """A failure is judged live only against a hold that lasted past it."""
        if moment is None:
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
