"""Keeps the ground truth of a running stub: what it wrote, and how its call ended."""

import re

from canary.agents.ops import STDERR, STDOUT, Die, EndTurn, Exit, Listed, Op, Pause, Send, StartChild
from canary.agents.persona import Persona
from canary.agents.step_interpreter import OpStream, StepInterpreter
from canary.agents.task_scripts import TaskScript
from canary.history import Call, Listing, Moment, Said
from canary.history.call import CallOutcome, Channel
from canary.spec.scenario import Expect
from canary.text.plain import shorten

_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # As `surrogateescape` keeps one.
_KEPT_CHARS_MAX = 2000
_KEPT_LINES_MAX, _KEPT_LINES_OF_A_WRITE_MAX = 1000, 100


class StubProcess:
    """One stub process, or one turn of a long-lived one. Its driver reports each op as done before the next."""

    def __init__(self, call: Call, persona: Persona) -> None:
        self.call = call  # The current one: a process that talks on stdin may be given several prompts.
        self.persona = persona
        self.interpreter: StepInterpreter | None = None
        self.unscripted_success: bool | None = None  # How a call with no interpreter was answered.
        self.ops: OpStream
        self._beats = 0
        self._is_in_mid_write = False

    @property
    def script(self) -> TaskScript | None:
        return self.interpreter.script if self.interpreter else None

    @property
    def has_result(self) -> bool:
        return self.interpreter is not None and self.interpreter.succeeded is not None

    def did(self, op: Op, now: Moment, reply: object = None) -> None:
        call = self.call
        if isinstance(op, Send):
            self._wrote(op, now)
        elif isinstance(op, StartChild) and isinstance(reply, int):
            call.effects.children.append(reply)
        elif isinstance(op, Listed):
            call.effects.listings.append(Listing(now, op.name, op.tools))
        elif isinstance(op, Pause) and op.kind == "hang":
            call.hung, call.played.spins = now, bool(op.text)
        elif isinstance(op, EndTurn):
            self.close(now, "success", "failure")
        elif isinstance(op, Exit | Die):
            if isinstance(op, Exit) and call.ended is None:
                call.exit_code = op.code
            self.close(now, "success" if isinstance(op, Exit) and op.code == 0 else "mixed", "failure")

    def _wrote(self, op: Send, now: Moment) -> None:
        call = self.call
        if op.said:
            call.written.said.append(Said(now, op.said[-_KEPT_CHARS_MAX:]))
        stream = "stdout" if op.fd == STDOUT else "stderr"
        recent = call.written.stream_ends.get(stream, "") + op.text  # A token may be split over two writes.
        call.written.stream_ends[stream] = recent[-_KEPT_CHARS_MAX:].encode(errors="replace").decode()
        keep_lines(call, op.text)
        # Each half of a split write may end inside a character.
        if not op.is_half and not self._is_in_mid_write and _STRAY_BYTE.search(op.text):
            call.written.is_utf8 = False
        self._is_in_mid_write = op.is_half
        if len(op.text) > call.written.line_chars_max:
            call.written.line_chars_max = max(call.written.line_chars_max, *map(len, op.text.split("\n")))
        if self.has_result and call.answered is None:
            call.answered = now
        if script := self.script:
            if not call.written.cause_at and script.tokens["cause"] in recent and self._means_its_cause():
                call.written.cause_at, call.written.cause_in = now, self._channel_of(op)
            call.written.has_secret = call.written.has_secret or script.tokens["secret"] in recent

    def _channel_of(self, op: Send) -> Channel:
        if op.fd == STDERR:
            return "stderr"
        is_raw = any(op.text.rstrip().endswith(raw.rstrip()) for raw in self.call.written.raw[-1:])
        return "stdout" if is_raw else "reply"

    def _means_its_cause(self) -> bool:
        """A retry's prompt may quote the last failure, and to echo that prompt is not to fail of it again."""
        assert self.interpreter
        script, texts = self.interpreter.script, (text for step in self.interpreter.steps for text in step.texts)
        return script.tokens["cause"] not in self.persona.prompt or any(
            script.tokens["cause"] in script.plant(t) for t in texts
        )

    def close(self, now: Moment, after_success: CallOutcome, with_no_result: CallOutcome) -> None:
        call, succeeded = self.call, self.interpreter.succeeded if self.interpreter else self.unscripted_success
        if call.ended is None:
            call.ended = now
            call.played.spent_in_part = self.persona.IS_BILLED_BY_STEP and self.persona.spent != call.played.spent
            call.outcome = with_no_result if succeeded is None else after_success if succeeded else "failure"
            # Where either verdict would be honest, the scenario may say which it wants.
            # But of a recorded reply, `done` says only that it reports success, whatever its exit code.
            if call.outcome == "mixed" and self._stated and not (call.played.replayed and self._stated == "done"):
                call.outcome = "success" if self._stated == "done" else "failure"

    @property
    def _stated(self) -> Expect | None:
        return self.script.task.stated if self.script else None

    def end(self, now: Moment) -> None:
        """The process is gone. If its script did not end it, the harness did."""
        # Its result was only an interim one, and the scenario says that the task gets done.
        if self.interpreter and self.interpreter.has_result_to_come and self._stated == "done":
            self.interpreter.succeeded = None
        self.close(now, "mixed" if self.call.hung else "success", "stopped")

    def has_asides(self, pause: Pause) -> bool:
        return bool(pause.text or (self.script and self.script.sentinel))

    def meanwhile(self, pause: Pause) -> list[Op]:
        """What goes on during a pause: a spinner, or the sentinel's signs of life, lest it be taken for stalled."""
        if pause.text:
            return [Send(STDERR, pause.text)]
        if not (self.script and self.script.sentinel):
            return []
        self._beats += 1
        return self.persona.say(f"Still at it, {self.script.tokens['note']} {self._beats}.")


def keep_lines(call: Call, text: str) -> None:
    for line in list(dict.fromkeys(text.split("\n")))[:_KEPT_LINES_OF_A_WRITE_MAX]:
        if line and len(call.written.lines) < _KEPT_LINES_MAX:
            call.written.lines.append(shorten(line, _KEPT_CHARS_MAX).encode(errors="replace").decode())
