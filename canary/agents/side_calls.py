"""The calls that are no task: those of roles, and those of other programs for which we stand in."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from canary.agents.ops import STDERR, STDOUT, Exit, Invocation, Op, RunCommand, RunReal, Send
from canary.history import Asked, Intervention, Moment, ToolCall
from canary.history.history import Script
from canary.spec import Assertion, ProfileFile, ScenarioFile, Step
from canary.spec.scenario import Role, Tool, Trigger
from canary.spec.step_rules import PLACEHOLDER
from canary.text import user_regex
from canary.text.plain import shorten
from canary.text.tokens import PLANTED_COMMAND
from canary.text.user_regex import argv_has, env_has

_OPENING_CHARS = 120
_ADD_AND_COMMIT = re.compile(r"git add\b.{0,200}git commit\b")
_NO_PLAIN_ORDER = re.compile(r"\b(?:not|never|don.t|if|I|we)\b|^\+", re.IGNORECASE)  # `+`: a line of a diff.
_NO_ANSWER_EXIT = 1
INTERRUPTED_CALL_S = 1  # A call that is interrupted as it starts lasts so long, so that the signal comes first.


class RoleAnswer(NamedTuple):
    steps: list[Step] | None  # None: no entry has any.
    is_scripted: bool = False  # They are the scenario's.
    is_optional: bool = False
    is_interrupted: bool = False


class SideCalls:
    """A scenario's entries go before the profile's, and of either the first that fits answers."""

    def __init__(
        self,
        profile: ProfileFile,
        scenario: ScenarioFile,
        script: Script,
        interventions: list[Intervention],
        clock: Callable[[], Moment],
        plant: Callable[[str], str],
    ) -> None:
        self.tool_calls: list[ToolCall] = []
        self.act: Callable[[Trigger], None] = lambda _: None  # On the harness.
        self._own = scenario.side_entries
        self._roles = [*scenario.role, *profile.roles]
        self._tools = [*scenario.tool, *profile.tool, Tool(PLANTED_COMMAND)]
        self._script = script
        self._interventions = interventions
        self._clock = clock
        self._calls_of_role: Counter[str] = Counter()
        self._keeps_env = any(assertion.env for assertion in scenario.assertions)
        self._plant = plant
        self._unplayed = [entry for entry in self._own if _must_play(entry, self._own, scenario.assertions)]

    def unplayed(self) -> list[str]:
        """The scenario's entries that were meant to have a turn, and have not."""
        return list(dict.fromkeys(map(_name_of, self._unplayed)))

    def is_tool(self, name: str) -> bool:
        return any(tool.name == name for tool in self._tools)

    def role_of(self, invocation: Invocation, prompt: str) -> str | None:
        return next((role.name for role in self._roles if role.regexes and _fits(role, invocation, prompt)), None)

    def role_of_query(self, invocation: Invocation) -> str | None:
        """A call with no prompt is a role's only by its `argv`."""
        by_argv = (role for role in self._roles if role.argv is not None and role.prompt is None)
        return next((role.name for role in by_argv if _fits(role, invocation, "")), None)

    def answer_of_role(self, name: str, invocation: Invocation, prompt: str) -> RoleAnswer:
        """For the role's next call."""
        self._calls_of_role[name] += 1
        fitting = [role for role in self._roles if role.name == name and _fits(role, invocation, prompt)]
        is_interrupted = False
        for role in fitting:
            if role.call in (None, self._calls_of_role[name]):
                self._note_that_it_played(role, steers=role.steps is not None)
                is_interrupted |= bool(role.then)
                if role.steps is not None:
                    is_optional = any(other.optional for other in fitting)
                    return RoleAnswer(role.steps, self._is_own(role), is_optional, is_interrupted)
        return RoleAnswer(None, is_interrupted=is_interrupted)

    def answer(self, invocation: Invocation) -> list[Op]:
        """What a tool's process does."""
        name, argv = invocation.agent, invocation.argv
        tool = next((tool for tool in self._tools if self._is_turn_of(tool, invocation)), None)
        if tool is None:
            words = shorten(" ".join([name, *argv]))
            self._script.notes.append(
                f"No [[tool]] fits `{words}`, so it exited {_NO_ANSWER_EXIT}. "
                "Add one with no `argv`, and with `real = true` if the real program should answer."
            )
            tool = Tool(name, stderr=f"{name}: the canary has no [[tool]] for this call\n", exit=_NO_ANSWER_EXIT)
        is_optional = any(other.optional and _is_for(other, invocation) for other in self._tools)
        planted = replace(tool, stdout=self._plant(tool.stdout), stderr=self._plant(tool.stderr), optional=is_optional)
        asked = Asked(name, argv, env=invocation.env if self._keeps_env else {})
        entry = planted if self._is_own(tool) and not tool.real else None
        self.tool_calls.append(ToolCall(self._clock(), asked, None if tool.real else tool.exit, entry))
        self._note_that_it_played(tool, steers=bool(tool.exit))
        wait = [RunCommand(["sleep", str(INTERRUPTED_CALL_S)], may_fail=True, is_ours=True)] if tool.then else []
        if tool.real:
            return [*wait, RunReal(name)]
        return [*wait, Send(STDOUT, planted.stdout), Send(STDERR, planted.stderr), Exit(tool.exit)]

    def _is_turn_of(self, tool: Tool, invocation: Invocation) -> bool:
        if not _is_for(tool, invocation):
            return False
        if tool.call is None:
            return True
        earlier = [one.asked for one in self.tool_calls if one.asked.program == tool.name]
        return tool.call == 1 + sum(argv_has(tool.argv or "", tool.name, one.argv) for one in earlier)

    def _note_that_it_played(self, entry: Role | Tool, steers: bool) -> None:
        """A profile's entry is how things usually go. A scenario's may give the harness a reason to act otherwise."""
        if not self._is_own(entry):
            return
        self._unplayed = [other for other in self._unplayed if other is not entry]
        if steers:
            self._interventions.append(Intervention(self._clock(), "reply"))
        if entry.then:
            self.act(Trigger(then=entry.then))

    def _is_own(self, entry: Role | Tool) -> bool:
        return any(entry is own for own in self._own)


def _is_for(tool: Tool, invocation: Invocation) -> bool:
    return tool.name == invocation.agent and argv_has(tool.argv or "", tool.name, invocation.argv)


def asks_to_commit(prompt: str) -> bool:
    """As its main job, and not only for a message, or for any fixes that it may make on the way."""
    if "commit" not in prompt.strip()[:_OPENING_CHARS].lower():
        return False
    for commands in _ADD_AND_COMMIT.finditer(prompt):
        before = prompt[max(0, commands.start() - _OPENING_CHARS) : commands.start()]
        start_of_sentence = re.split(r"\. |\n", before)[-1]
        if not _NO_PLAIN_ORDER.search(start_of_sentence):
            return True
    return False


def with_templates_filled(step: Step, render: Callable[[str], str]) -> Step:
    """A role's text with a `{% ... %}` in it is a template, so that a planner can list the tasks. Its tokens stay."""
    texts = {key: getattr(step, key) for key in ("say", "stdout", "text", "output")}
    templates = {key: text for key, text in texts.items() if isinstance(text, str) and "{%" in text}
    kept = {key: PLACEHOLDER.sub(r"{{ '\g<0>' }}", text) for key, text in templates.items()}
    return replace(step, **{key: render(text) for key, text in kept.items()}) if kept else step


def as_plain_output(step: Step) -> Step:
    """A call with no prompt has no frames, so what it would say is just printed."""
    if step.say is None and step.result is None:
        return step
    text = step.say or step.text
    return Step(stdout=f"{text}\n" if text else "")


def _fits(role: Role, invocation: Invocation, prompt: str) -> bool:
    if role.prompt is not None and not user_regex.search(role.prompt, prompt):
        return False
    if role.argv is not None and not argv_has(role.argv, invocation.agent, invocation.argv):
        return False
    return role.env is None or env_has(role.env, invocation.env)


def _must_play(entry: Role | Tool, entries: list[Role | Tool], assertions: list[Assertion]) -> bool:
    # To pass over a hook is for a rule to judge.
    if isinstance(entry, Tool) and entry.is_hook:
        return False
    # It is only there for the calls that the other entries of its name leave over.
    if not _conditions(entry) and any(other.name == entry.name and _conditions(other) for other in entries):
        return False
    about_it = [one for one in assertions if entry.name == (one.role if isinstance(entry, Role) else one.tool)]
    # The scenario asserts just how often it is called, or that this very call is never made.
    return not any(
        one.calls is not None or (one.is_negated and one.argv and one.argv == entry.argv) for one in about_it
    )


def _conditions(entry: Role | Tool) -> list[str]:
    regexes = entry.regexes if isinstance(entry, Role) else {"argv": entry.argv}
    return [f"{key} = {value!r}" for key, value in {**regexes, "call": entry.call}.items() if value is not None]


def _name_of(entry: Role | Tool) -> str:
    name = f"the {'role' if isinstance(entry, Role) else 'tool'} {entry.name}"
    return f"{name} ({', '.join(_conditions(entry))})" if _conditions(entry) else name
