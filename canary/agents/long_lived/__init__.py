"""Agents that are one process with many turns: those on ACP, and `codex app-server`. A call is a turn."""

import random

from canary.agents.long_lived.acp import AcpAgent
from canary.agents.long_lived.acp_makers import CLAUDE, GEMINI, OPENCODE
from canary.agents.long_lived.agent import LongLivedAgent
from canary.agents.long_lived.app_server import AppServer
from canary.agents.ops import Invocation
from canary.agents.persona import Sessions
from canary.agents.personas import PERSONAS

_NO_SERVING = {"--version", "-v", "-V", "--help", "-h", "generate-ts", "generate-json-schema"}


def long_lived_agent(
    invocation: Invocation, rng: random.Random, sessions: Sessions, acp_names: list[str]
) -> LongLivedAgent | None:
    """The one that the command line starts, if it starts one. `acp_names` are the profile's own."""
    name, argv = invocation.agent, invocation.argv
    if name in acp_names or name not in PERSONAS:
        return AcpAgent(invocation, rng, sessions, CLAUDE)
    if _NO_SERVING.intersection(argv):
        return None
    if name == "gemini" and {"--acp", "--experimental-acp"}.intersection(argv):
        return AcpAgent(invocation, rng, sessions, GEMINI)
    if name == "opencode" and "acp" in argv and "run" not in argv:
        return AcpAgent(invocation, rng, sessions, OPENCODE)
    if name == "codex" and "app-server" in argv and "exec" not in argv:
        return AppServer(invocation, rng, sessions)
    return None
