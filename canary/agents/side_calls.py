"""The calls that are no task: those of roles, and those of other programs for which we stand in."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from canary.agents.ops import STDERR, STDOUT, Exit, Invocation, Op, RunReal, Send
from canary.history import Asked, Intervention, Moment, ToolCall
from canary.history.history import Script
from canary.spec import Assertion, ProfileFile, ScenarioFile, Step
from canary.spec.scenario import Role, Tool
from canary.spec.step_rules import PLACEHOLDER
from canary.text import user_regex
from canary.text.plain import shorten
from canary.text.user_regex import argv_has, env_has

_NO_ANSWER_EXIT = 1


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
        self._own: list[Role | Tool] = [*scenario.role, *scenario.tool]
        self._roles = [*scenario.role, *profile.roles]
        self._tools = [*scenario.tool, *profile.tool]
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

    def steps_of(self, name: str, invocation: Invocation, prompt: str) -> list[Step] | None:
        """For the role's next call. None if no entry has any."""
        self._calls_of_role[name] += 1
        for role in self._roles:
            if role.name == name and role.call in (None, self._calls_of_role[name]) and _fits(role, invocation, prompt):
                self._note_that_it_played(role, steers=role.steps is not None)
                if role.steps is not None:
                    return role.steps
        return None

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
        self._note_that_it_played(tool, steers=bool(tool.exit))
        env = invocation.env if self._keeps_env else {}
        self.tool_calls.append(ToolCall(self._clock(), Asked(name, argv, env=env), None if tool.real else tool.exit))
        if tool.real:
            return [RunReal(name)]
        return [Send(STDOUT, self._plant(tool.stdout)), Send(STDERR, self._plant(tool.stderr)), Exit(tool.exit)]

    def _is_turn_of(self, tool: Tool, invocation: Invocation) -> bool:
        if tool.name != invocation.agent or not argv_has(tool.argv or "", tool.name, invocation.argv):
            return False
        if tool.call is None:
            return True
        earlier = [one.asked for one in self.tool_calls if one.asked.program == tool.name]
        return tool.call == 1 + sum(argv_has(tool.argv or "", tool.name, one.argv) for one in earlier)

    def _note_that_it_played(self, entry: Role | Tool, steers: bool) -> None:
        """A profile's entry is how things usually go. A scenario's may give the harness a reason to act otherwise."""
        if not any(entry is own for own in self._own):
            return
        self._unplayed = [other for other in self._unplayed if other is not entry]
        if steers:
            self._interventions.append(Intervention(self._clock(), "reply"))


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
