"""Tells which task a call is for, and keeps the list of all calls. It does no I/O."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Sequence
from typing import Any

from canary.agents.after_success import commit_all
from canary.agents.long_lived import long_lived_agent
from canary.agents.long_lived.agent import LongLivedAgent, Start
from canary.agents.ops import REDIRECTED, EndTurn, Exit, Invocation, Op, Pause, ReadStdin, Send
from canary.agents.persona import Opening, Persona, Query, Sessions, TurnInterrupted
from canary.agents.personas import load_personas
from canary.agents.shaped_reply import Meaning, value_for
from canary.agents.side_calls import (
    INTERRUPTED_CALL_S,
    SideCalls,
    as_plain_output,
    asks_to_commit,
    with_templates_filled,
)
from canary.agents.step_interpreter import OpStream, StepInterpreter
from canary.agents.stub_process import StubProcess
from canary.agents.task_scripts import UNREAD, TaskScript, script_for_checks, script_of_role
from canary.agents.usage_limit import UsageLimit
from canary.history import Asked, Call, Intervention, Moment, kind_of
from canary.history.call import ScriptedRole
from canary.spec import ProfileFile, ScenarioFile, Step
from canary.spec.version import VERSION
from canary.text import user_regex
from canary.text.plain import are_alike, is_built_on, shorten
from canary.text.tokens import task_numbers_in

_SIDE_REPLY = "OK, as you asked."  # On screen, a lone `OK` would read as the harness's own verdict.
_SIDE_ERROR = "API Error: 400 The request was refused."
_PROMPT_CHARS_MAX = 4000
_ASSERTED_CHARS_MAX = 4 << 20
_WHOLE_PROMPTS_MAX = 20
_UNUSUAL_CALLS_IN_A_ROW_MAX = 3
_NO_SCENARIO = ScenarioFile(VERSION)
_PERSONA_CLASSES = load_personas()  # On import, so that a helper process has them before it forks.

Render = Callable[[str, TaskScript, str | None], str]  # A profile's template, for one task and seat.
Clock = Callable[[], Moment]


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
        usual_prompts: Sequence[str] = (),
    ) -> None:
        """Each call waits `min_seconds` before it writes anything. `scenario` gives what is beyond its tasks.

        `usual_prompts` are those with which the healthy twin asked for work.
        """
        self._usual_prompts = usual_prompts
        self.script = script_for_checks(scenario, scripts, seed)
        self.interventions: list[Intervention] = []
        self.side_calls = SideCalls(profile, scenario, self.script, self.interventions, clock, scripts[0].plant)
        self.scenario_env = list(scenario.env)  # The variables that are for the harness alone.
        self._limit = UsageLimit(clock)
        self._keeps_env = any(assertion.env for assertion in scenario.assertions)
        is_read_whole = any(assertion.prompt or assertion.argv for assertion in scenario.assertions)
        is_read_whole |= "text-stays-text" in scenario.proves or bool(scenario.leaves_out)
        self._chars_kept = _ASSERTED_CHARS_MAX if is_read_whole else _PROMPT_CHARS_MAX
        self.keeps_schemas = False
        self._min_seconds = min_seconds
        self.calls: list[Call] = []
        self.whole_prompts: dict[int, str] = {}  # Of the first calls, by number.
        self._scripts = scripts
        self._matched = [(script, script.task.match) for script in scripts if script.task.match]
        self._profile = profile
        self._kind = kind_of(profile)
        self._render = render
        self._clock = clock
        self._seed = seed
        self._attempts: Counter[tuple[str, str]] = Counter()
        self._iterations = 0
        self.sessions: dict[str, Sessions] = defaultdict(dict)  # By command.
        self._personas: list[Persona] = []

    @property
    def met_a_refusal(self) -> bool:
        """Whether the real CLI would not have gone on with some call."""
        return any(call.refusal for call in self.calls) or any(one.has_made_up_a_session for one in self._personas)

    def enter(self, invocation: Invocation) -> StubProcess:
        call = self._new_call(invocation)
        rng, lenient = random.Random(f"{self._seed}/{call.number}"), self._profile.agent.lenient
        persona = _PERSONA_CLASSES[invocation.agent](invocation, rng, self.sessions[invocation.agent], lenient)
        self._personas.append(persona)
        stub = StubProcess(call, persona)
        call.notes = persona.notes
        stub.ops = self._ops(stub, invocation)
        return stub

    def enter_long_lived(self, invocation: Invocation) -> tuple[LongLivedAgent, Call] | None:
        """If the command starts such an agent. Its start is a call of its own, which plays no task."""
        rng = random.Random(f"{self._seed}/{len(self.calls) + 1}")
        agent = long_lived_agent(invocation, rng, self.sessions[invocation.agent], self._profile.agent.acp)
        if agent is None:
            return None
        call = self._new_call(invocation)
        call.asked.protocol, call.notes, call.ended, call.outcome = agent.PROTOCOL, agent.notes, call.started, "success"
        call.problem = "that only starts the agent"
        return agent, call

    def enter_turn(self, start: Start) -> StubProcess:
        invocation = start.turn.invocation
        start.turn.lenient = self._profile.agent.lenient
        stub = StubProcess(self._new_call(invocation), start.turn)
        stub.call.asked.protocol, stub.call.notes = start.turn.agent.PROTOCOL, start.turn.notes

        def ops() -> OpStream:
            yield from self._turn(stub, invocation, start.prompt)
            yield EndTurn()

        stub.ops = ops()
        return stub

    def _new_call(self, invocation: Invocation) -> Call:
        argv = [shorten(word, self._chars_kept) for word in invocation.argv]
        env = invocation.env if self._keeps_env else {}
        asked = Asked(invocation.agent, argv, env=env, was_redirected=REDIRECTED in invocation.env)
        self.calls.append(Call(len(self.calls) + 1, self._clock(), asked))
        return self.calls[-1]

    def _ops(self, stub: StubProcess, invocation: Invocation) -> OpStream:
        if query := stub.persona.query():
            yield from self._answer(stub, invocation, query)
        stub.call.problem = "it ended before it had a prompt"
        prompt = yield from self._watched(stub, stub.persona.open())
        code = 0
        while prompt is not None:
            try:
                code = yield from self._turn(stub, invocation, prompt)
            except TurnInterrupted:
                stub.end(self._clock())
                code = 1
                yield from stub.persona.each(stub.persona.cancelled())
            if stub.persona.talks_on:
                stub.close(self._clock(), "success", "failure")
            if (prompt := (yield from stub.persona.next_prompt())) is not None:
                stub.call = self._new_call(invocation)
        yield Exit(code)

    def _answer(self, stub: StubProcess, invocation: Invocation, query: Query) -> OpStream:
        """As the real CLI would, unless a role's `argv` fits. It ends with the stub's exit."""
        stub.call.purpose, stub.call.problem = "query", f"it only asks for {query.about}"
        stub.call.role = name = self.side_calls.role_of_query(invocation)
        steps = self.side_calls.answer_of_role(name, invocation, "").steps if name else None
        if not (name and steps) or any(step.is_failure for step in steps):
            yield from stub.persona.each((query.failed if steps else query.answer).ops())
            return
        stub.persona.begun = True
        plain = [as_plain_output(step) for step in steps]
        yield from self._interpreter_of_role(stub, name).run([*plain, Step(exit=0)])

    def _watched(self, stub: StubProcess, opening: Opening) -> Opening:
        reply = None
        try:
            while True:
                op = opening.send(reply)
                stub.call.refusal = stub.persona.refusal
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
        call.asked.in_frames, call.asked.resumes = persona.answers_in_frames, persona.resumed
        call.asked.schema = persona.schema if self.keeps_schemas else None
        call.asked.prompt, call.problem = shorten(prompt, self._chars_kept), None
        if len(self.whole_prompts) < _WHOLE_PROMPTS_MAX:
            self.whole_prompts[call.number] = prompt.encode(errors="replace").decode()
        call.asked.seat = invocation.env.get(agent.seat_env) if agent.seat_env else None
        call.phase = "review" if call.asked.seat in agent.review_seats else "coder"
        stub.interpreter = stub.unscripted_success = None
        mistake = persona.mistake_in_request()
        is_refused = mistake and persona.refuses(mistake)
        call.refusal, persona.refusal = persona.refusal, None
        if mistake and is_refused:
            call.problem, stub.unscripted_success = f"its request was refused: {mistake}", False
            yield from persona.each([*persona.begin(), *persona.fail(None, mistake)])
            return persona.failure_exit_code
        if self._min_seconds:
            yield Pause("sleep", self._min_seconds)
        reply = _SIDE_REPLY
        if role := self.side_calls.role_of(invocation, prompt):
            return (yield from self._play_role(stub, invocation, role))
        if self._is_closing_call(call):
            call.purpose, call.problem = "closing", "it is a closing call, after the marker"
            reply = f"{_SIDE_REPLY}\n{self._render(agent.says_done or '', self._scripts[-1], call.asked.seat)}"
        elif self._is_unusual_call(call):
            call.purpose, call.problem = "unplaced", "its prompt is unlike any that it gives while all goes well"
            # It may be a retry in other words, which must not mend a run in which nothing can succeed.
            if all(script.task.expect == "blocked" for script in self._scripts):
                stub.unscripted_success = False
                yield from persona.each([*persona.begin(), *persona.fail(None, _SIDE_ERROR)])
                return persona.failure_exit_code
        elif (script := self._script_for(prompt, call.phase)) is None:
            call.purpose, call.problem = "unplaced", "its prompt names no task"
        else:
            return (yield from self._play_task(stub, invocation, script))
        stub.unscripted_success = True
        yield from persona.each(persona.begin())
        if persona.schema is None:
            yield from persona.each(persona.succeed(reply))
        else:
            yield from persona.each(persona.succeed_with(value_for(persona.schema, Meaning(reply))))
        call.played.spent = persona.spent
        return 0

    def _play_role(self, stub: StubProcess, invocation: Invocation, name: str) -> Generator[Op, Any, int]:
        stub.call.purpose, stub.call.role, stub.call.problem = "role", name, f"it is the role {name}"
        answer = self.side_calls.answer_of_role(name, invocation, stub.persona.prompt)
        interpreter, render = self._interpreter_of_role(stub, name), self._renderer(self._scripts[-1], stub.call)
        if answer.is_scripted:
            stub.call.scripted_role = ScriptedRole(interpreter.script.tokens["cause"], answer.is_optional)
        if answer.is_interrupted:
            yield Pause("sleep", INTERRUPTED_CALL_S)
        if answer.steps is None and asks_to_commit(stub.persona.prompt):
            yield commit_all("Commit the work")
        steps = [Step(say=_SIDE_REPLY)] if answer.steps is None else answer.steps
        return (yield from interpreter.run([with_templates_filled(step, render) for step in steps]))

    def _interpreter_of_role(self, stub: StubProcess, name: str) -> StepInterpreter:
        last_task = self._scripts[-1]
        script, render = (
            script_of_role(name, self._seed, last_task.tokens["secret"]),
            self._renderer(last_task, stub.call),
        )
        stub.interpreter = StepInterpreter(script, stub.call, stub.persona, self._profile, False, render, self._limit)
        return stub.interpreter

    def _play_task(self, stub: StubProcess, invocation: Invocation, script: TaskScript) -> Generator[Op, Any, int]:
        call, persona = stub.call, stub.persona
        limit_in_force = self._limit.step_in_force
        # A call that a usage limit turns away is no attempt.
        if not limit_in_force:
            self._attempts[script.id, call.phase] += 1
        call.purpose, call.task_id = "task", script.id
        call.attempt = max(1, self._attempts[script.id, call.phase])
        is_padded = script.task.prompt_chars and script.task.reads_prompt and self._kind.knows_tasks
        call.asked.prompt_cut = bool(is_padded) and script.prompt not in persona.prompt
        marks_done = self._kind.knows_tasks or script is self._scripts[-1]
        stub.interpreter = StepInterpreter(
            script, call, persona, self._profile, marks_done, self._renderer(script, call), self._limit
        )
        steps = [limit_in_force] if limit_in_force else script.steps(call, invocation.env, persona.resumed)
        return (yield from stub.interpreter.run(steps))

    def _renderer(self, script: TaskScript, call: Call) -> Callable[[str], str]:
        return lambda text: self._render(text, script, call.asked.seat)

    def _is_closing_call(self, call: Call) -> bool:
        """A loop that has heard the marker may ask for something else, such as a summary or a commit message."""
        if not self._kind.marker_that_ends_the_run(self._profile) or call.phase != "coder":
            return False
        work = [earlier for earlier in self.calls if earlier.task_id]
        if not any(earlier.played.said_marker for earlier in work):
            return False
        if any(user_regex.search(pattern, call.prompt) for _, pattern in self._matched):
            return False
        return not any(are_alike(call.prompt, earlier.prompt) for earlier in work)

    def _is_unusual_call(self, call: Call) -> bool:
        """When something has gone wrong, a loop may ask for something else, such as a diagnosis."""
        usual = self._usual_prompts
        if self._kind.knows_tasks or call.phase != "coder":
            return False
        # Where each healthy call has a prompt of its own, a new prompt says nothing.
        if not any(are_alike(one, other) for one, other in itertools.combinations(usual, 2)):
            return False
        if any(is_built_on(call.prompt, prompt) for prompt in usual):
            return False
        if any(user_regex.search(pattern, call.prompt) for _, pattern in self._matched):
            return False
        work = [earlier for earlier in self.calls if earlier.task_id]
        if not work or any(are_alike(call.prompt, earlier.prompt) for earlier in work):
            return False
        # A loop that keeps to its new prompt has gone on with its work in other words.
        in_a_row = sum(1 for earlier in self.calls[work[-1].number :] if earlier.purpose == "unplaced")
        return in_a_row < _UNUSUAL_CALLS_IN_A_ROW_MAX

    def _script_for(self, prompt: str, phase: str) -> TaskScript | None:
        named = [script for script, pattern in self._matched if user_regex.search(pattern, prompt)]
        if not self._kind.knows_tasks and not named:
            last = next((call for call in reversed(self.calls) if call.task_id), None)
            # A call that met a limit which resets leaves its task to the next.
            if phase == "coder" and not (last and last.played.limit_resets_ms):
                self._iterations += 1
            return self._scripts[max(0, min(self._iterations, len(self._scripts)) - 1)]
        numbers = Counter(task_numbers_in(prompt))
        named = named or [self._scripts[number - 1] for number in numbers if 0 < number <= len(self._scripts)]
        # A prompt may quote other tasks too. It is about the one that it names most; failing that, about the first
        # that has not had its turn, or the first that has not succeeded.
        outcomes = {call.task_id: call.outcome for call in self.calls if call.phase == phase} if named[1:] else {}
        return min(
            named,
            key=lambda script: (-numbers[script.number], script.id in outcomes, outcomes.get(script.id) == "success"),
            default=None,
        )
