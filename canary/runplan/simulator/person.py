"""The person at a simulated run, who answers its questions and pins notes as the scenario says."""

from collections.abc import Callable

from canary.runplan.core.messages import Annotate, Approve, Input
from canary.runplan.core.records import events as ev
from canary.runplan.simulator.scheduler import Scheduler
from canary.spec import Sim
from canary.spec.virtual import Says, ScriptedAnswer

_COMMANDS_PER_S = 200  # So fast that the second may come before the harness has used the first.

# For each thing that they may say, its commands: whether each revokes.
_COMMANDS: dict[Says, tuple[bool, ...]] = {
    "approve": (False,),
    "approve-twice": (False, False),
    "approve-then-revoke": (False, True),
    "revoke": (True,),
    "nothing": (),
}


class Person:
    def __init__(self, sim: Sim, scheduler: Scheduler, post: Callable[[Input], None]) -> None:
        self.refused: set[str] = set()  # The tasks that they said no to.
        self._answers = iter(sim.answers)
        self._notes_s = sim.notes_s
        self._scheduler = scheduler
        self._post = post

    def watch(self) -> None:
        """At each start. A note that is sent again after a crash has the same key."""
        for number, seconds in enumerate(self._notes_s):
            self._send(seconds, Annotate("", "viewer:anonymous", f"note {number}", key=str(number)))

    def asked(self, request: ev.ApprovalRequested) -> None:
        """Past the scenario's answers, an offer to spend runs out. A decision never does, so it is approved."""
        answer = next(self._answers, ScriptedAnswer("nothing"))
        commands = _COMMANDS[answer.says] or (() if request.expires_at else (False,))
        for number, revokes in enumerate(commands):
            self._send(answer.after_s + number / _COMMANDS_PER_S, Approve("", request.approval_id, revokes))
            if revokes:
                self.refused.add(request.task_id)

    def _send(self, after_s: float, message: Input) -> None:
        self._scheduler.after(round(after_s * 1000), lambda: self._post(message))
