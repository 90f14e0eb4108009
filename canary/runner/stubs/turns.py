"""Runs a long-lived agent on a stub process: its input goes to the protocol, and each turn gets a script of its own."""

from collections.abc import Callable

from canary.agents import ops
from canary.agents.long_lived.agent import Answered, Cancel, LongLivedAgent, Reaction, Start, Turn
from canary.agents.stub_process import keep_lines
from canary.history import Call
from canary.runner.stubs.link import InputLines, StubLink
from canary.runner.stubs.script import StubScript


class Turns:
    def __init__(
        self, agent: LongLivedAgent, call: Call, link: StubLink, script_for: Callable[[Start], StubScript | None]
    ) -> None:
        """`call` is the start of the process. `script_for` gives None for a turn that may not start."""
        self.call = call
        self._agent = agent
        self._link = link
        self._script_for = script_for
        self._scripts: dict[Turn, StubScript] = {}
        self._input = InputLines()
        for op in (*agent.start(), ops.Listen()):
            self._react(op)

    def running(self) -> list[StubScript]:
        for turn, script in list(self._scripts.items()):
            if script.is_over:
                turn.is_over = True
                del self._scripts[turn]
                self._exit_if_due()
        return list(self._scripts.values())

    def on_input(self, chunk: bytes) -> None:
        self.running()
        self._input.add(chunk)
        while self._input.lines:
            for reaction in self._agent.on_line(self._input.lines.popleft()):
                self._react(reaction)
        if refusal := self._agent.last_refusal:
            self.call.problem = f"the agent refused its request {refusal}"
        self._exit_if_due()

    def _exit_if_due(self) -> None:
        if self._input.has_ended:
            for op in self._agent.on_end_of_input():
                self._link.order(op)

    def _react(self, reaction: Reaction) -> None:
        if isinstance(reaction, Start):
            self._start(reaction)
        elif isinstance(reaction, Cancel):
            self._cancel(reaction.turn)
        elif isinstance(reaction, Answered):
            if reaction.turn in self._scripts:
                self._scripts[reaction.turn].answered(reaction.line)
        else:
            if isinstance(reaction, ops.Send):
                keep_lines(self.call, reaction.text)
            self._link.order(reaction)

    def _start(self, start: Start) -> None:
        if script := self._script_for(start):
            self._scripts[start.turn] = script
            script.go_on()
        else:
            self._link.order(ops.Exit(1))

    def _cancel(self, turn: Turn) -> None:
        script = self._scripts.get(turn)
        # Its own end is on the way already, and a request has one reply.
        if script is None or script.stub.has_result:
            return
        script.stop()
        self.running()
        for op in turn.cancelled():
            self._react(op)
