"""The CLIs that the stub can pass for. To add one, write its file in this folder and give it a row in `PERSONAS`.

Every list of agents that a user sees comes from that table. The pytest plugin reads it in every pytest run, so the
classes are named here and not imported. The table's order decides no default: `spec.case.DEFAULT_AGENT` does.
"""

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from canary.agents.persona import Persona

# Each command's name, and the class that imitates it.
PERSONAS = {
    "claude": "canary.agents.personas.claude:Claude",
    "codex": "canary.agents.personas.codex:Codex",
    "gemini": "canary.agents.personas.gemini:Gemini",
    "opencode": "canary.agents.personas.opencode:OpenCode",
}
ACP_COMMANDS = ("claude-agent-acp", "claude-code-acp")  # These speak nothing else. A profile may add more.

if TYPE_CHECKING:
    AgentName = str
else:
    AgentName = Literal[tuple(PERSONAS)]  # For a schema, which then lists the names.


def load_personas() -> dict[str, type["Persona"]]:
    classes = {}
    for name, place in PERSONAS.items():
        module, _, class_name = place.partition(":")
        classes[name] = getattr(importlib.import_module(module), class_name)
    return classes


def one_of(choices: Iterable[str]) -> str:
    """For help and advice: `claude, codex or both`."""
    *others, last = choices
    return f"{', '.join(others)} or {last}" if others else last
