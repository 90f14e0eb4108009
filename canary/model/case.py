"""A case: one scenario, on one engine, with one kind of I/O and one agent."""

from typing import Literal

from msgspec import Struct

from canary.model.profile import Profile
from canary.model.scenario import Scenario

Io = Literal["pty", "pipe"]


class Case(Struct, frozen=True):
    scenario: Scenario
    profile: Profile
    io: Io
    agent: str
    seed: int

    def why_not(self, agent: str) -> str | None:
        """Why this scenario says nothing about this engine when it calls `agent`."""
        scenario, profile = self.scenario.file, self.profile.file
        steps = [step for task in scenario.task for step in task.all_steps]
        acts = {act for step in steps for act in step.then or ()}
        wants = {
            "timeout_args": (scenario.seconds, profile.timeout_args is not None),
            "stall_args": (scenario.idle_seconds and not scenario.seconds, profile.stall_args is not None),
            "restart": ("restart" in acts, profile.restart),
            "[journal]": ("tear-journal" in acts, profile.journal),
            "agent.says_done": (
                any(step.result in ("declined", "unmarked") for step in steps),
                profile.agent.says_done,
            ),
            **{f"feature {name!r}": (True, name in profile.features) for name in scenario.needs},
        }
        if scenario.agents and agent not in scenario.agents:
            return f"the scenario is for {' and '.join(scenario.agents)}, not {agent}"
        lacking = [key for key, (wanted, given) in wants.items() if wanted and not given]
        return f"the scenario needs what the profile lacks: {', '.join(lacking)}" if lacking else None
