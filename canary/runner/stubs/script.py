"""Plays one script on a stub: that of a whole process, or of one turn of a long-lived agent."""

import math
import time
from collections import deque
from pathlib import Path
from typing import Any

from canary.agents import ops
from canary.agents.call_router import Clock
from canary.agents.persona import TurnInterrupted
from canary.agents.stub_process import StubProcess
from canary.errors import CannotJudge
from canary.runner.stubs.link import InputLines, StubLink
from canary.runner.stubs.work import Vet
from canary.text.plain import shorten

# Asides come less and less often, since each costs real time. For two hours, no limit on silence notices that.
_ASIDE_EVERY_S, _STEADY_FOR_S, _SHARE_OF_PAUSE = 0.25, 5.0, 0.25
_NEVER_SILENT_S, _NEVER_SILENT_FOR_S = 50.0, 7200.0


class StubScript:
    def __init__(self, stub: StubProcess, link: StubLink, clock: Clock, vet: Vet) -> None:
        self.stub = stub
        self.awaited: ops.Op | None = None  # Ordered, and not yet reported as done.
        self.pause: ops.Pause | None = None
        self.since = time.monotonic()  # When it last moved.
        self.is_over = False
        self._link = link
        self._clock = clock
        self._vet = vet
        self._asides: deque[ops.Op] = deque()  # Ops outside the script, during a pause.
        self._aside_at = 0.0
        self._input: InputLines | None = None  # Once the script has asked for a line.
        self._is_in_mid_line = False
        self._is_interrupted = False

    @property
    def held(self) -> bool:
        return self.pause is not None and self.pause.kind == "hold"

    @property
    def working(self) -> bool:
        """Not held, and not merely waiting for another prompt."""
        return not self.held and not self.stub.call.ended

    @property
    def due_at(self) -> float:
        """When `tend` has something to do."""
        if self.pause is None or self.awaited or self.is_over:
            return math.inf
        if self.pause.kind == "sleep":
            return self.since + self.pause.seconds
        if not self.stub.has_asides(self.pause):
            return math.inf
        age_s = max(0.0, self._aside_at - self.since)
        gap_s = max(_ASIDE_EVERY_S, (age_s - _STEADY_FOR_S) * _SHARE_OF_PAUSE)
        return self.since + age_s + (min(gap_s, _NEVER_SILENT_S) if age_s < _NEVER_SILENT_FOR_S else gap_s)

    def tend(self, now: float) -> None:
        """End a sleep that is over, and keep up what goes on during a pause."""
        if self.pause is None or self._answer_control_request() or now < self.due_at:
            return
        if self.pause.kind == "sleep":
            self.resume()
        else:
            self._aside_at = now
            self._asides += self.stub.meanwhile(self.pause)
            self.go_on()

    def _answer_control_request(self) -> bool:
        """The real CLI does so in mid-turn too. Returns whether there was one."""
        if self._input is None or self.awaited or self._is_in_mid_line:
            return False
        for line in self._input.lines:
            if control := self.stub.persona.control(line):
                self._input.lines.remove(line)
                self._asides.append(control.answer)
                if control.interrupts and not self.stub.has_result:
                    self.pause, self._is_interrupted = None, True
                self.go_on()
                return True
        return False

    def on_input(self, chunk: bytes) -> None:
        assert self._input
        self._input.add(chunk)
        self._hand_over_line()

    def _hand_over_line(self) -> None:
        if self._input and isinstance(self.awaited, ops.ReadLine) and (self._input.lines or self._input.has_ended):
            self.awaited = None
            self.go_on(self._input.lines.popleft() if self._input.lines else "")

    def resume(self) -> None:
        self.pause = None
        self.go_on()

    def answered(self, line: str) -> None:
        if isinstance(self.awaited, ops.AwaitAnswer):
            self.awaited = None
            self.go_on(line)

    def stop(self) -> None:
        """The process is gone, or the harness has cancelled the turn."""
        self.is_over = True
        self._link.withdraw(self._on_done)
        self.stub.end(self._clock())

    def go_on(self, reply: str | None = None) -> None:
        if self.awaited or self.is_over:
            return
        if self._asides:
            self._order(self._asides.popleft())
        elif self._is_interrupted:
            self._is_interrupted, self.since = False, time.monotonic()
            self._begin(self.stub.ops.throw(TurnInterrupted()))
        elif self.pause is None:
            self.since = time.monotonic()
            while isinstance(op := self.stub.ops.send(reply), ops.Listed):
                self.stub.did(op, self._clock())
            self._begin(self._vet(op, self.stub))

    def _begin(self, op: ops.Op) -> None:
        if isinstance(op, ops.Pause | ops.Exit | ops.Die | ops.EndTurn):
            self.stub.did(op, self._clock())  # An end is noted before the harness can have seen it.
        if isinstance(op, ops.Pause):
            self.pause = op
        elif isinstance(op, ops.EndTurn):
            self.is_over = True
        elif isinstance(op, ops.AwaitAnswer):
            self.awaited = op
        elif isinstance(op, ops.ReadLine):
            self._read_line(op)
        else:
            self._order(op)

    def _read_line(self, op: ops.ReadLine) -> None:
        if self._input is None:
            self._input = InputLines()
            self._link.order(ops.Listen())
        self.awaited = op
        self._hand_over_line()

    def _order(self, op: ops.Op) -> None:
        self.awaited = op
        if isinstance(op, ops.Send):
            self._is_in_mid_line = op.is_half
        self._link.order(op, self._on_done)

    def _on_done(self, error: str | None, reply: Any) -> None:
        done, self.awaited = self.awaited, None
        assert done
        if error:
            self._put_up_with(done, error)
        else:
            self.stub.did(done, self._clock(), reply)
        self.go_on(reply.decode(errors="replace") if isinstance(reply, bytes) else None)

    def _put_up_with(self, op: ops.Op, error: str) -> None:
        """Where a real agent would go on, so does the stub."""
        call = self.stub.call
        if isinstance(op, ops.WriteFile):  # The harness may have removed the folder.
            call.notes.append(f"The stub of task {call.task_id} could not write a file: {error}")
        elif isinstance(op, ops.RemoveFile):
            call.effects.removed.pop()
            call.notes.append(f"The stub of task {call.task_id} could not remove a file: {error}")
        elif isinstance(op, ops.RunCommand) and op.may_fail:
            call.notes.append(f"A command of task {call.task_id} failed: {shorten(error.strip())}")
        elif isinstance(op, ops.RunCommand) and not Path(self.stub.persona.cwd).exists():
            call.notes.append(f"The harness removed the folder of task {call.task_id} as it worked.")
        elif not isinstance(op, ops.Send):
            raise CannotJudge(f"the stub of task {call.task_id} could not do its part: {error}")
