"""Tells which task a call is for, and keeps the ground truth of every call. It does no I/O."""

import random
import re
from collections import Counter
from collections.abc import Callable, Generator
from typing import Any

from canary.agents.ops import STDERR, STDOUT, Die, Exit, Invocation, Listed, Op, Pause, ReadStdin, Send, StartChild
from canary.agents.persona import Opening, Persona
from canary.agents.personas import load_personas
from canary.agents.side_calls import SideCalls
from canary.agents.step_interpreter import OpStream, StepInterpreter
from canary.agents.task_scripts import MARKER, UNREAD, TaskScript, script_for_checks, script_of_role
from canary.agents.usage_limit import UsageLimit
from canary.model.history import Call, CallOutcome, Listing, Moment, Said
from canary.model.plain import are_alike, shorten
from canary.model.profile import ProfileFile
from canary.model.scenario import Expect, ScenarioFile, Step

NAMES_NO_TASK = "its prompt names no task"  # A call's `problem`, which others ask for to give advice.

_SIDE_REPLY = "OK, as you asked."  # On screen, a lone `OK` would read as the harness's own verdict.
_KEPT_CHARS_MAX = 2000
_PROMPT_CHARS_MAX = 4000
_ASSERTED_CHARS_MAX = 4 << 20
_WHOLE_PROMPTS_MAX = 20
_NO_SCENARIO = ScenarioFile(1)
_KEPT_LINES_MAX, _KEPT_LINES_OF_A_WRITE_MAX = 1000, 100
_TASK_NUMBER_DIGITS_MAX = 9  # A prompt may hold any run of digits, and `int` refuses a very long one.
_PERSONA_CLASSES = load_personas()  # On import, so that a helper process has them before it forks.

Render = Callable[[str, TaskScript, str | None], str]  # A profile's template, for one task and seat.
Clock = Callable[[], Moment]


class StubProcess:
    """One stub process, from its start to its end. Its driver reports each op as done before asking for the next."""

    def __init__(self, call: Call, persona: Persona) -> None:
        self.call = call  # The current one: a process that talks on stdin may be given several prompts.
        self.persona = persona
        self.interpreter: StepInterpreter | None = None
        self.ops: OpStream
        self._beats = 0

    @property
    def script(self) -> TaskScript | None:
        return self.interpreter.script if self.interpreter else None

    def did(self, op: Op, now: Moment, reply: object = None) -> None:
        call = self.call
        if isinstance(op, Send):
            self._wrote(op, now)
        elif isinstance(op, StartChild) and isinstance(reply, int):
            call.children.append(reply)
        elif isinstance(op, Listed):
            call.listings.append(Listing(now, op.name, op.tools))
        elif isinstance(op, Pause) and op.kind == "hang":
            call.hung, call.spins = now, bool(op.text)
        elif isinstance(op, Exit | Die):
            self.close(now, "success" if isinstance(op, Exit) and op.code == 0 else "mixed", "failure")

    def _wrote(self, op: Send, now: Moment) -> None:
        call = self.call
        if op.said:
            call.said.append(Said(now, op.said[-_KEPT_CHARS_MAX:]))
        stream = "stdout" if op.fd == STDOUT else "stderr"
        recent = call.stream_ends.get(stream, "") + op.text  # A token may be split over two writes.
        call.stream_ends[stream] = recent[-_KEPT_CHARS_MAX:].encode(errors="replace").decode()
        self._keep_lines(op.text)
        if self.interpreter and self.interpreter.succeeded is not None and call.answered is None:
            call.answered = now
        if script := self.script:
            if not call.cause_written and script.tokens["cause"] in recent and self._means_its_cause():
                call.cause_written = now
            call.secret_written = call.secret_written or script.tokens["secret"] in recent

    def _keep_lines(self, text: str) -> None:
        kept = self.call.wrote
        for line in list(dict.fromkeys(text.split("\n")))[:_KEPT_LINES_OF_A_WRITE_MAX]:
            if line and len(kept) < _KEPT_LINES_MAX:
                kept.append(shorten(line, _KEPT_CHARS_MAX).encode(errors="replace").decode())

    def _means_its_cause(self) -> bool:
        """A retry's prompt may quote the last failure, and to echo that prompt is not to fail of it again."""
        assert self.interpreter
        script, texts = self.interpreter.script, (text for step in self.interpreter.steps for text in step.texts)
        return script.tokens["cause"] not in self.persona.prompt or any(
            script.tokens["cause"] in script.plant(t) for t in texts
        )

    def close(self, now: Moment, after_success: CallOutcome, with_no_result: CallOutcome) -> None:
        call, succeeded = self.call, self.interpreter.succeeded if self.interpreter else None
        if call.ended is None:
            call.ended = now
            call.outcome = with_no_result if succeeded is None else after_success if succeeded else "failure"
            # Where either verdict would be honest, the scenario may say which it wants.
            # But `record` has written `done` for a reply that reports success, whatever its exit code.
            if call.outcome == "mixed" and self._stated and not (call.replayed and self._stated == "done"):
                call.outcome = "success" if self._stated == "done" else "failure"

    @property
    def _stated(self) -> Expect | None:
        return self.script.task.stated if self.script else None

    def end(self, now: Moment) -> None:
        """The process is gone. If its script did not end it, the engine did."""
        # Its result was only an interim one, and the scenario says that the task gets done.
        if self.interpreter and self.interpreter.has_result_to_come and self._stated == "done":
            self.interpreter.succeeded = None
        self.close(now, "mixed" if self.call.hung else "success", "stopped")

    def meanwhile(self, pause: Pause) -> list[Op]:
        """What goes on during a pause: a spinner, or the sentinel's signs of life, lest it be taken for stalled."""
        if pause.text:
            return [Send(STDERR, pause.text)]
        if not (self.script and self.script.sentinel):
            return []
        self._beats += 1
        return self.persona.say(f"Still at it, {self.script.tokens['note']} {self._beats}.")


class CallRouter:
    def __init__(
        self,
        scripts: list[TaskScript],
        profile: ProfileFile,
        render: Render,
        clock: Clock,
        seed: int,
        min_seconds: float = 0.0,
        scenario: ScenarioFile = _NO_SCENARIO,
    ) -> None:
        """Each call waits `min_seconds` before it writes anything. `scenario` gives what is beyond its tasks."""
        self.script = script_for_checks(scenario, scripts, seed)
        self.side_calls = SideCalls(profile, scenario, self.script, clock, scripts[0].plant)
        self.scenario_env = list(scenario.env)  # The variables that are for the harness alone.
        self._limit = UsageLimit(clock)
        self._keeps_env = any(assertion.env for assertion in scenario.assertions)
        is_read_whole = any(assertion.prompt or assertion.argv for assertion in scenario.assertions)
        self._chars_kept = _ASSERTED_CHARS_MAX if is_read_whole else _PROMPT_CHARS_MAX
        self._min_seconds = min_seconds
        self.calls: list[Call] = []
        self.whole_prompts: dict[int, str] = {}  # Of the first calls, by number.
        self._scripts = scripts
        self._matched = [(script, script.task.match) for script in scripts if script.task.match]
        self._profile = profile
        self._render = render
        self._clock = clock
        self._seed = seed
        self._attempts: Counter[tuple[str, str]] = Counter()
        self._iterations = 0
        self.sessions: dict[str, dict[str, int]] = {name: {} for name in _PERSONA_CLASSES}
        self._personas: list[Persona] = []

    @property
    def waived_refusal(self) -> bool:
        """Whether some stub was lenient, and went on where the real CLI would have refused the call."""
        return any(persona.waived_refusal for persona in self._personas)

    def enter(self, invocation: Invocation) -> StubProcess:
        call = self._new_call(invocation)
        rng, lenient = random.Random(f"{self._seed}/{call.number}"), self._profile.agent.lenient
        persona = _PERSONA_CLASSES[invocation.agent](invocation, rng, self.sessions[invocation.agent], lenient)
        self._personas.append(persona)
        stub = StubProcess(call, persona)
        call.notes = persona.notes
        stub.ops = self._ops(stub, invocation)
        return stub

    def _new_call(self, invocation: Invocation) -> Call:
        argv = [shorten(word, self._chars_kept) for word in invocation.argv]
        self.calls.append(Call(len(self.calls) + 1, invocation.agent, argv, self._clock()))
        if self._keeps_env:
            self.calls[-1].env = invocation.env
        return self.calls[-1]

    def _ops(self, stub: StubProcess, invocation: Invocation) -> OpStream:
        stub.call.problem = "it ended before it had a prompt"
        prompt = yield from self._watched(stub, stub.persona.open())
        code = 0
        while prompt is not None:
            code = yield from self._turn(stub, invocation, prompt)
            if stub.persona.talks_on:
                stub.close(self._clock(), "success", "failure")
            if (prompt := (yield from stub.persona.next_prompt())) is not None:
                stub.call = self._new_call(invocation)
        yield Exit(code)

    def _watched(self, stub: StubProcess, opening: Opening) -> Opening:
        reply = None
        try:
            while True:
                op = opening.send(reply)
                if isinstance(op, Send):
                    stub.call.problem = f"it took no prompt, and printed: {shorten(op.text.strip())}"
                reply = yield ReadStdin(op.patience_s, UNREAD) if isinstance(op, ReadStdin) else op
        except StopIteration as opened:
            prompt: str | None = opened.value
            return prompt

    def _turn(self, stub: StubProcess, invocation: Invocation, prompt: str) -> Generator[Op, Any, int]:
        """Answer one prompt, and return the code that the process should exit with."""
        call, persona, agent = stub.call, stub.persona, self._profile.agent
        persona.take(prompt)
        call.prompt, call.problem = shorten(prompt, self._chars_kept), None
        if len(self.whole_prompts) < _WHOLE_PROMPTS_MAX:
            self.whole_prompts[call.number] = prompt.encode(errors="replace").decode()
        call.seat = invocation.env.get(agent.seat_env) if agent.seat_env else None
        call.phase = "review" if call.seat in agent.review_seats else "coder"
        stub.interpreter = None
        if self._min_seconds:
            yield Pause("sleep", self._min_seconds)
        reply = _SIDE_REPLY
        if role := self.side_calls.role_of(invocation, prompt):
            return (yield from self._play_role(stub, invocation, role))
        if any(re.search(pattern, " ".join([invocation.agent, *invocation.argv])) for pattern in agent.side_calls):
            call.problem = "it is a side call"
        elif self._is_closing_call(call):
            call.problem = "it is a closing call, after the marker"
            reply = f"{_SIDE_REPLY}\n{self._render(agent.says_done or '', self._scripts[-1], call.seat)}"
        elif (script := self._script_for(prompt, call.phase)) is None:
            call.problem = NAMES_NO_TASK
        else:
            return (yield from self._play_task(stub, invocation, script))
        yield from persona.each([*persona.begin(), *persona.succeed(reply)])
        call.spent = persona.spent
        return 0

    def _play_role(self, stub: StubProcess, invocation: Invocation, name: str) -> Generator[Op, Any, int]:
        call, last_task = stub.call, self._scripts[-1]
        call.role, call.problem = name, f"it is the role {name}"
        steps = self.side_calls.steps_of(name, invocation, stub.persona.prompt)
        script = script_of_role(name, self._seed, last_task.tokens["secret"])
        stub.interpreter = StepInterpreter(
            script, call, stub.persona, self._profile, False, self._renderer(last_task, call), self._limit
        )
        return (yield from stub.interpreter.run([Step(say=_SIDE_REPLY)] if steps is None else steps))

    def _play_task(self, stub: StubProcess, invocation: Invocation, script: TaskScript) -> Generator[Op, Any, int]:
        call, persona = stub.call, stub.persona
        limit_in_force = self._limit.step_in_force
        # A call that a usage limit turns away is no attempt.
        if not limit_in_force:
            self._attempts[script.id, call.phase] += 1
        call.task_id, call.attempt = script.id, max(1, self._attempts[script.id, call.phase])
        is_padded = script.task.prompt_chars and script.task.reads_prompt and self._profile.work == "tasks"
        call.prompt_cut = bool(is_padded) and script.prompt not in persona.prompt
        marks_done = self._profile.work == "tasks" or script is self._scripts[-1]
        stub.interpreter = StepInterpreter(
            script, call, persona, self._profile, marks_done, self._renderer(script, call), self._limit
        )
        steps = [limit_in_force] if limit_in_force else script.steps(call, invocation.env, persona.resumed)
        return (yield from stub.interpreter.run(steps))

    def _renderer(self, script: TaskScript, call: Call) -> Callable[[str], str]:
        return lambda text: self._render(text, script, call.seat)

    def _is_closing_call(self, call: Call) -> bool:
        """A loop that has heard the marker may ask for something else, such as a summary or a commit message."""
        if self._profile.work != "iterations" or call.phase != "coder":
            return False
        work = [earlier for earlier in self.calls if earlier.task_id]
        if not any(earlier.said_marker for earlier in work):
            return False
        if any(re.search(pattern, call.prompt) for _, pattern in self._matched):
            return False
        return not any(are_alike(call.prompt, earlier.prompt) for earlier in work)

    def _script_for(self, prompt: str, phase: str) -> TaskScript | None:
        named = [script for script, pattern in self._matched if re.search(pattern, prompt)]
        if self._profile.work == "iterations" and not named:
            last = next((call for call in reversed(self.calls) if call.task_id), None)
            # A call that met a limit which resets leaves its task to the next.
            if phase == "coder" and not (last and last.limit_resets_ms):
                self._iterations += 1
            return self._scripts[max(0, min(self._iterations, len(self._scripts)) - 1)]
        numbers = Counter(int(number[:_TASK_NUMBER_DIGITS_MAX]) for number in MARKER.findall(prompt))
        named = named or [self._scripts[number - 1] for number in numbers if 0 < number <= len(self._scripts)]
        # A prompt may quote other tasks too. It is about the one that it names most; failing that, about the first
        # that has not had its turn, or the first that has not succeeded.
        outcomes = {call.task_id: call.outcome for call in self.calls if call.phase == phase} if named[1:] else {}
        return min(
            named,
            key=lambda script: (-numbers[script.number], script.id in outcomes, outcomes.get(script.id) == "success"),
            default=None,
        )
