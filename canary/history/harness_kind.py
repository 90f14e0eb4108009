"""How a loop differs, for the rules and the stubs, from a harness that runs a plan of tasks."""

import math
from collections.abc import Hashable
from typing import NamedTuple

from canary.history.call import Call
from canary.history.history import History
from canary.history.moment import Moment
from canary.history.tasks import TaskTruth
from canary.spec import ProfileFile

_TASKS_NAMED = 5

Truths = dict[str, TaskTruth]


class Settled(NamedTuple):
    """The end of one piece of work, as the harness counts them."""

    at: Moment
    failed: bool


class TaskRunner:
    """It is given our tasks by their ids: it orders them, retries each, and has a verdict on the work of each."""

    knows_tasks = True

    def name_of(self, history: History, call: Call) -> str:
        """As the harness's user knows the call."""
        return call.task_id or _side_call(call)

    def name_of_task(self, history: History, task_id: str) -> str:
        return task_id

    def call_numbered(self, history: History, number: int | None) -> Call | None:
        """The call that the harness means by a bare number."""
        return None

    def work_of(self, call: Call) -> Hashable:
        """The same for any two calls that must not run side by side."""
        return call.task_id, call.phase

    def attempts_with(self, history: History, call: Call) -> list[Call]:
        """The calls of which the harness may be speaking when it says that this one is done."""
        # An earlier attempt may have done the work, and a restart may say so.
        return [other for other in history.work_calls if other.task_id == call.task_id]

    def calls_that_mend(self, history: History, call: Call) -> list[Call]:
        """Those for other tasks whose success makes up for this call's failure."""
        return []

    def settled(self, history: History, truths: Truths) -> list[Settled]:
        """In no order."""
        return [Settled(truth.settled, truth.blocked) for truth in truths.values() if truth.calls and truth.settled]

    def failure_of_the_run(self, history: History, truths: Truths) -> str | None:
        """Why the run as a whole must not be called a success."""
        blocked = [truth.id for truth in truths.values() if truth.blocked]
        if not blocked:
            return None
        return f"{', '.join(blocked[:_TASKS_NAMED])} {'was' if len(blocked) == 1 else 'were'} blocked"

    def marker_that_ends_the_run(self, profile: ProfileFile) -> str | None:
        """What an agent says when all the work is done."""
        return None  # Its marker ends one task.


class Loop:
    """It repeats one prompt, and its call n plays our task n, whatever it asks for. It answers the same questions."""

    knows_tasks = False

    def name_of(self, history: History, call: Call) -> str:
        """A review goes by the call that it follows."""
        if call.task_id is None:
            return _side_call(call)
        number = sum(1 for other in history.work_calls if other.number <= call.number)
        return f"call {number}" if call.phase == "coder" else f"the review of call {number}"

    def name_of_task(self, history: History, task_id: str) -> str:
        """Its last call or, if it had none, the call that would have played it."""
        calls = [call for call in history.work_calls if call.task_id == task_id]
        if calls:
            return self.name_of(history, calls[-1])
        return f"call {[task.id for task in history.tasks].index(task_id) + 1}"

    def call_numbered(self, history: History, number: int | None) -> Call | None:
        calls = history.work_calls
        return calls[number - 1] if number and number <= len(calls) else None

    def work_of(self, call: Call) -> Hashable:
        return None  # It is all one.

    def attempts_with(self, history: History, call: Call) -> list[Call]:
        """A call with a prompt that we do not know may be its retry."""
        next_call = next((later.number for later in history.work_calls if later.number > call.number), math.inf)
        return [call, *(other for other in history.unplaced_calls if call.number < other.number < next_call)]

    def calls_that_mend(self, history: History, call: Call) -> list[Call]:
        """Its retry is its next call, which plays the next task."""
        return [later for later in (*history.work_calls, *history.unplaced_calls) if later.number > call.number]

    def settled(self, history: History, truths: Truths) -> list[Settled]:
        return [Settled(call.ended, call.failed) for call in history.work_calls if call.ended]

    def failure_of_the_run(self, history: History, truths: Truths) -> str | None:
        """The next call may mend a failure, so only the failure of all of them counts. A review hides none."""
        calls = [*history.work_calls, *history.unplaced_calls]
        return "every call failed" if calls and all(call.failed for call in calls) else None

    def marker_that_ends_the_run(self, profile: ProfileFile) -> str | None:
        return profile.agent.says_done


def _side_call(call: Call) -> str:
    return f"the role {call.role}" if call.role else f"a side call of {call.agent}"


def kind_of(profile: ProfileFile) -> TaskRunner | Loop:
    return TaskRunner() if profile.work == "tasks" else Loop()
