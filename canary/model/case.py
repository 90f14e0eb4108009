"""A case: one scenario, on one engine, with one kind of I/O and one agent."""

from typing import Literal

from msgspec import Struct

from canary.model.profile import Profile
from canary.model.scenario import Scenario

Io = Literal["pty", "pipe"]
AgentName = Literal["claude", "codex"]


class Case(Struct, frozen=True):
    scenario: Scenario
    profile: Profile
    io: Io
    agent: AgentName
    seed: int
