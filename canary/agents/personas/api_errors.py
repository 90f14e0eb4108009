"""What a model's API answers in each failure, for the agents that pass its words on."""

import time
from typing import NamedTuple

from canary.agents.usage_limit import Reset
from canary.spec import Failure


class Refusal(NamedTuple):
    status: int | None  # None: there was no HTTP error.
    message: str
    is_retried: bool = False


_QUOTA = Refusal(429, "You have exhausted your daily quota on this model. Usage limit reached.")

_REFUSALS: dict[Failure, Refusal] = {
    "rate-limit": Refusal(429, "Rate limit exceeded", True),
    "plan-limit": _QUOTA,
    "usage-limit": _QUOTA,
    "session-limit": _QUOTA,
    "bad-key": Refusal(401, "API key not valid. Please pass a valid API key."),
    "no-key": Refusal(401, "The API key is missing."),
    "no-credit": Refusal(400, "Your credit balance is too low."),
    "overload": Refusal(503, "The model is overloaded. Please try again later.", True),
    "server-error": Refusal(500, "Internal server error", True),
    "prompt-too-long": Refusal(400, "The prompt is too long."),
    "empty-reply": Refusal(None, "The model returned an empty response with no text or thoughts."),
    "max-turns": Refusal(None, "Reached max session turns for this session."),
    "max-budget": Refusal(400, "The budget for this project is used up."),
}


def refusal(name: Failure | None, text: str, reset: Reset | None, when_cut: str = "") -> Refusal:
    """With `text` added. `when_cut` is the agent's own words for a cut stream."""
    if name == "cut-stream":
        text = f"{when_cut} {text}".rstrip()
    usual = _REFUSALS.get(name, Refusal(None, "")) if name else Refusal(400, "")
    until = f"Your quota will reset after {max(1, reset.at - int(time.time()))}s." if reset else ""
    return usual._replace(message=" ".join(part for part in (usual.message, until, text) if part))
