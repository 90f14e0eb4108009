"""A case: one scenario, on one harness, with one kind of I/O and one agent."""

import shlex
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from canary.spec.profile import Profile
from canary.spec.scenario import Scenario, ScenarioFile
from canary.spec.step_rules import is_zone

Io = Literal["pty", "pipe"]

DEFAULT_AGENT = "claude"  # Of a case for which neither the user nor the scenario names one.
FIRST_AGENTS = ("claude", "codex")  # What `--agent both` means, and what a profile's `agent` has always been given.
PROTOCOLS = ("acp", "app-server")  # Of the long-lived agents. How a harness calls a command decides them.


class Skip(NamedTuple):
    """Why a case says nothing about its harness."""

    reason: str
    needs: str | None = None  # The first thing with which the profile would let it run.


class Case(Struct, frozen=True):
    scenario: Scenario
    profile: Profile
    io: Io
    agent: str
    seed: int

    @property
    def repeat(self) -> str:
        """The command that runs it again."""
        scenario = self.scenario
        target = scenario.name if scenario.is_bundled and not Path(scenario.name).exists() else scenario.path
        options = ["--engine", self.profile.given_as, "--io", self.io, "--agent", self.agent, "--seed", str(self.seed)]
        return shlex.join(["canary", "run", target, *options])

    def playing(self, file: ScenarioFile) -> "Case":
        """The same case with another scenario file. An agent that only the old file asked for goes with it."""
        agent = self.agent if self.agent in file.agents or not self.scenario.file.agents else DEFAULT_AGENT
        return structs.replace(self, scenario=structs.replace(self.scenario, file=file), agent=agent)

    def on_real_clock(self) -> "Case":
        file = structs.replace(self.profile.file, clock="real")
        return structs.replace(self, profile=structs.replace(self.profile, file=file))

    @property
    def waits_for_persona(self) -> bool:
        """Whether only a run can tell if the scenario applies: it is for an agent that no flag of ours asks for."""
        agents = self.scenario.file.agents
        return self.agent not in agents and any(name not in FIRST_AGENTS for name in agents)

    def why_not(self, agent: str | None = None, detaches: bool = False) -> Skip | None:
        """Why this scenario says nothing about this harness when it calls `agent`, or before we know what it calls."""
        scenario = self.scenario.file
        if not self._is_for(agent):
            return Skip(f"the scenario is for {' and '.join(scenario.agents)}, not {agent or self.agent}")
        if agent in PROTOCOLS and scenario.goes_on_after_success:
            return Skip("the scenario is about what an agent does after its result, and a turn ends with that")
        if detaches and (scenario.acts or scenario.types_keys):
            return Skip("the scenario acts on the harness's process, and this harness detaches from that")
        return self._why_not_here()

    def _why_not_here(self) -> Skip | None:
        """With this I/O, this clock and this profile."""
        scenario = self.scenario.file
        if self.io == "pipe" and scenario.types_keys:
            return Skip("the scenario types keys, which takes a pty")
        if self.io == "pty" and "close-stdout" in scenario.acts:
            return Skip("the scenario closes the harness's stdout, which takes a pipe")
        if scenario.takes_hours and self.profile.file.clock == "real" and not scenario.sim:
            return Skip("the scenario takes hours, and this case runs on the real clock")
        if not all(is_zone(step.zone) for step in scenario.all_steps if step.zone):
            return Skip("the scenario names a time zone, and this system knows none: install tzdata")
        if lacking := [key for key, (wanted, given) in self._needs().items() if wanted and not given]:
            return Skip(f"the scenario needs what the profile lacks: {', '.join(lacking)}", lacking[0])
        return None

    def _is_for(self, agent: str | None) -> bool:
        agents = self.scenario.file.agents
        return not agents or (agent or self.agent) in agents or (agent is None and self.waits_for_persona)

    def _needs(self) -> dict[str, tuple[object, object]]:
        """For each thing that a profile may lack: whether the scenario wants it, and whether the profile gives it."""
        scenario, profile = self.scenario.file, self.profile.file
        steps, acts = scenario.all_steps, scenario.acts
        known_roles = {role.name for role in (*profile.role, *scenario.role) if role.regexes}
        named_roles = [*(role.name for role in scenario.role), *(one.role for one in scenario.assertions if one.role)]
        known_tools = {tool.name for tool in (*profile.tool, *scenario.tool)}
        named_tools = [one.tool for one in scenario.assertions if one.tool]
        withholds_marker = any(step.result in ("declined", "unmarked") for step in steps)
        pads_prompts = any(task.prompt_chars for task in scenario.task)
        # A loop with no limit rightly goes on until it hears the marker, which the last task, repeated, never says.
        never_marks = not scenario.sentinel and scenario.task[-1].may_end_unmarked
        features = {name.lower() for name in profile.features}
        # Where time is skipped, the harness's own limits will do: any of them ends a hang, and none a healthy call.
        skips_time = profile.clock != "real"
        is_left_to_finish = all(task.expect == "done" for task in scenario.task)
        return {
            "timeout_args": (scenario.seconds, profile.takes_a_limit or (skips_time and scenario.hangs)),
            "stall_args": (
                scenario.idle_seconds and not scenario.seconds,
                profile.stall_args is not None or (skips_time and (is_left_to_finish or scenario.hangs)),
            ),
            "feature 'mcp'": (scenario.mcp, "mcp" in features),
            "a task's `prompt` in a template": (pads_prompts, profile.passes_prompts),
            "restart": ("restart" in acts, profile.restart),
            "[journal]": ("tear-journal" in acts, profile.journal),
            "agent.says_done": (withholds_marker, profile.agent.says_done),
            "`calls` in a template": (never_marks, profile.limits_calls),
            "a plan of Markdown boxes in [files]": (scenario.plan_footer, profile.box_plans),
            **{f"feature {name!r}": (True, name.lower() in features) for name in scenario.needs},
            **{f"the role {name!r}": (True, name in known_roles) for name in named_roles},
            **{f"the tool {name!r}": (True, name in known_tools) for name in named_tools},
        }
