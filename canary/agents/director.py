"""The director: tells which task a call is for, plays its steps, and keeps the ground truth. It does no I/O."""

import random
import re
from collections import Counter
from collections.abc import Callable, Generator
from typing import Any

from canary.agents.cast import MARKER, Role
from canary.agents.claude import Claude
from canary.agents.codex import Codex
from canary.agents.ops import STDERR, STDOUT, Die, Exit, Invocation, Op, Pause, RunCommand, Send
from canary.agents.persona import Persona
from canary.model.history import Call, Moment, Said
from canary.model.plain import shorten
from canary.model.profile import ProfileFile
from canary.model.scenario import Step

PERSONAS: dict[str, type[Persona]] = {"claude": Claude, "codex": Codex}

_SAID_CHARS_MAX = 2000
_PROMPT_CHARS_MAX = 4000

Script = Generator[Op, Any, None]
Render = Callable[[str, Role, str | None], str]  # A profile's template, for one task and seat.


class Play:
    """One call, from its start to its end. Whoever drives it reports each op as done before asking for the next."""

    def __init__(self, call: Call, persona: Persona) -> None:
        self.call = call
        self.persona = persona
        self.role: Role | None = None
        self.succeeded: bool | None = None  # What its last result said.
        self.script: Script
        self._beats = 0

    def did(self, op: Op, now: Moment) -> None:
        call = self.call
        if isinstance(op, Send):
            if op.said:
                call.said.append(Said(now, op.said[-_SAID_CHARS_MAX:]))
            stream = "stdout" if op.fd == STDOUT else "stderr"
            recent = call.stream_ends.get(stream, "") + op.text  # A token may be split over two writes.
            call.stream_ends[stream] = recent[-_SAID_CHARS_MAX:].encode(errors="replace").decode()
            if self.role and not call.cause_written and self.role.tokens["cause"] in recent:
                call.cause_written = now
        elif isinstance(op, Pause) and op.kind == "hang":
            call.hung = True
        elif isinstance(op, Exit | Die):
            clean = isinstance(op, Exit) and op.code == 0
            call.outcome = "failure" if not self.succeeded else "success" if clean else "mixed"
            call.ended = now

    def end(self, now: Moment) -> None:
        """The process is gone. If its script did not end it, the engine did."""
        call = self.call
        if call.ended is None:
            call.ended = now
            if self.succeeded:
                call.outcome = "mixed" if call.hung else "success"
            else:
                call.outcome = "stopped" if self.succeeded is None else "failure"

    def sign_of_life(self) -> list[Op]:
        """What the sentinel says while it is held, so that no engine takes it for stalled."""
        if not (self.role and self.role.sentinel):
            return []
        self._beats += 1
        return self.persona.say(f"Still at it, {self.role.tokens['note']} {self._beats}.")


class Director:
    def __init__(self, roles: list[Role], profile: ProfileFile, render: Render, seed: int) -> None:
        self.calls: list[Call] = []
        self._roles = roles
        self._profile = profile
        self._render = render
        self._seed = seed
        self._attempts: Counter[tuple[str, str]] = Counter()
        self._iterations = 0

    def enter(self, invocation: Invocation, now: Moment) -> Play:
        argv = [shorten(word, _PROMPT_CHARS_MAX) for word in invocation.argv]
        call = Call(len(self.calls) + 1, invocation.agent, argv, now)
        self.calls.append(call)
        play = Play(call, PERSONAS[invocation.agent](invocation, random.Random(f"{self._seed}/{call.number}")))
        play.script = self._script(play, invocation)
        return play

    def _script(self, play: Play, invocation: Invocation) -> Script:
        call, persona, agent = play.call, play.persona, self._profile.agent
        call.problem = "it ended before it had a prompt"
        opening, reply = persona.open(), None
        try:
            while True:
                op = opening.send(reply)
                if isinstance(op, Send):
                    call.problem = f"it got no prompt, and printed: {shorten(op.text.strip())}"
                reply = yield op
        except StopIteration as opened:
            if (prompt := opened.value) is None:
                return
        call.prompt, call.problem = shorten(prompt, _PROMPT_CHARS_MAX), None
        call.seat = invocation.env.get(agent.seat_env) if agent.seat_env else None
        call.phase = "review" if call.seat in agent.review_seats else "coder"

        if any(re.search(pattern, " ".join([invocation.agent, *invocation.argv])) for pattern in agent.side_calls):
            call.problem = "it is a side call"
        elif (role := self._role_for(prompt, call.phase)) is None:
            call.problem = "its prompt names no task"
        else:
            self._attempts[role.id, call.phase] += 1
            play.role, call.task_id, call.attempt = role, role.id, self._attempts[role.id, call.phase]
            yield from self._perform(play, role, role.steps(call.seat, call.attempt, call.phase == "review"))
            return
        yield from _each([*persona.begin(), *persona.succeed("OK")])
        play.succeeded = True
        yield Exit(0)

    def _role_for(self, prompt: str, phase: str) -> Role | None:
        if self._profile.work == "iterations":
            self._iterations += phase == "coder"
            return self._roles[max(0, min(self._iterations, len(self._roles)) - 1)]
        numbers = Counter(int(number[:9]) for number in MARKER.findall(prompt))
        named = [role for role in self._roles if role.task.match and re.search(role.task.match, prompt)]
        named = named or [self._roles[number - 1] for number in numbers if 0 < number <= len(self._roles)]
        # A prompt may quote other tasks too. It is about the one that it names most; failing that, about the first
        # that has not had its turn, or the first that has not succeeded.
        outcomes = {call.task_id: call.outcome for call in self.calls if call.phase == phase} if named[1:] else {}
        return min(
            named,
            key=lambda role: (-numbers[role.number], role.id in outcomes, outcomes.get(role.id) == "success"),
            default=None,
        )

    def _perform(self, play: Play, role: Role, steps: list[Step]) -> Script:
        persona = play.persona
        written: set[str] = set()
        last_said = ""
        if not any(step.result or step.exit is not None or step.signal or step.hang for step in steps):
            steps = [*steps, Step(result="success")]
        for step in steps:
            action, times = step.actions[0], step.times or 1
            if action not in ("stdout", "stderr", "exit", "signal"):
                yield from _each(persona.begin())
            if step.say is not None:
                last_said = role.plant(step.say)
                for _ in range(times):
                    yield from _each(persona.say(last_said))
            elif action in ("stdout", "stderr"):
                yield Send(STDOUT if action == "stdout" else STDERR, role.plant(getattr(step, action)) * times)
            elif step.write is not None:
                written.add(step.write)
                yield from _each(persona.write(step.write, role.plant(step.text or "")))
            elif step.result:
                text = last_said if step.text is None else role.plant(step.text)
                yield from self._finish(play, role, step.result, text, written)
            elif step.exit is not None:
                yield Exit(step.exit)
            elif step.signal:
                yield Die(f"SIG{step.signal.upper()}")
            else:
                yield Pause("hold" if step.hold is not None else "hang" if step.hang else "sleep", step.sleep or 0.0)
        yield Exit(1 if [step.result for step in steps if step.result][-1] == "error" else 0)

    def _finish(self, play: Play, role: Role, result: str, text: str, written: set[str]) -> Script:
        call, persona, agent = play.call, play.persona, self._profile.agent
        if result == "error":
            ops = persona.fail(text)
        elif result == "declined":
            marker = self._render(agent.says_failed or "", role, call.seat)
            ops = persona.succeed(f"{marker} {text}".strip())
        else:
            ops = []
            if call.phase == "coder":
                # A comment, so that the file also passes as a script; and new each time, so that it is a change.
                content = f"# {role.id}, attempt {call.attempt}\n"
                ops = [op for path in role.task.paths if path not in written for op in persona.write(path, content)]
                if agent.after_success:
                    ops.append(RunCommand([self._render(word, role, call.seat) for word in agent.after_success]))
            if agent.says_done and (self._profile.work == "tasks" or role is self._roles[-1]):
                text = f"{text}\n{self._render(agent.says_done, role, call.seat)}".lstrip("\n")
            ops += persona.succeed(text)
        yield from _each(ops[:-1])
        # Set before the last frame goes out: an engine may kill the stub the instant that it has read it.
        play.succeeded = result == "success"
        yield ops[-1]


def _each(ops: list[Op]) -> Script:
    """`yield from` would pass each reply on to the list, which cannot take one."""
    for op in ops:  # noqa: UP028
        yield op
