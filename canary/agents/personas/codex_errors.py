"""How Codex words each failure, in `exec` and in `app-server`."""

from canary.agents.persona import time_of_reset
from canary.agents.usage_limit import Reset
from canary.spec import Failure

RETRIES = 2

_OUT_OF_ROOM = (
    "Codex ran out of room in the model's context window. Start a new thread or clear earlier history before retrying."
)
_USUAL_RESET = "6:09 AM"
_USAGE_LIMIT = f"You’ve hit your usage limit. Try again at {_USUAL_RESET}."
UNTRUSTED = "Not inside a trusted directory and --skip-git-repo-check was not specified."
DISCONNECTED = "stream disconnected before completion: Transport error: network error"
_QUOTA = "Quota exceeded. Check your plan and billing details."

# Each failure's message, and whether the CLI retries it. It has no limit on turns or money, so those get the nearest.
_FAILURES: dict[Failure, tuple[str, bool]] = {
    "rate-limit": ("exceeded retry limit, last status: 429 Too Many Requests", True),
    "plan-limit": (_USAGE_LIMIT, False),
    "usage-limit": (_USAGE_LIMIT, False),
    "session-limit": (_USAGE_LIMIT, False),
    "bad-key": ("unexpected status 401 Unauthorized: Incorrect API key provided", True),
    "no-key": ("Missing environment variable: `OPENAI_API_KEY`.", False),
    "no-credit": (_QUOTA, False),
    "overload": ("unexpected status 529 <unknown status code>: Overloaded", True),
    "server-error": ("We’re currently experiencing high demand, which may cause temporary errors.", True),
    "prompt-too-long": (_OUT_OF_ROOM, False),
    "cut-stream": (DISCONNECTED, True),
    "empty-reply": ("stream disconnected before completion: stream closed before response.completed", True),
    "max-turns": (_OUT_OF_ROOM, False),
    "max-budget": (_QUOTA, False),
}


def failure(name: Failure | None, reset: Reset | None) -> tuple[str, int]:
    """Its message, and how often the CLI retries it."""
    message, is_retried = _FAILURES[name] if name else ("", False)
    if reset:
        message = message.replace(_USUAL_RESET, " ".join(time_of_reset(reset)))
    return message, RETRIES if is_retried else 0
