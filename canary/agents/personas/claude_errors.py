"""How Claude Code words each failure of the API."""

from typing import NamedTuple

from canary.agents.persona import time_of_reset
from canary.agents.usage_limit import Reset
from canary.spec import Failure

_USUAL_RESET = "6:12am"


class ApiError(NamedTuple):
    text: str
    error: str
    status: int | None = None
    retried_as: str | None = None
    reason: str = "api_error"


API_ERRORS: dict[Failure, ApiError] = {
    "rate-limit": ApiError("API Error: Request rejected (429) · Rate limit exceeded", "rate_limit", 429, "rate_limit"),
    "plan-limit": ApiError(f"You've hit your 5-hour limit · resets {_USUAL_RESET} (UTC)", "rate_limit", 429),
    "usage-limit": ApiError(f"You've hit your limit · resets {_USUAL_RESET} (UTC)", "rate_limit", 429),
    "session-limit": ApiError(f"You've hit your session limit · resets {_USUAL_RESET} (UTC)", "rate_limit", 429),
    "bad-key": ApiError(
        "Invalid API key · Fix external API key", "authentication_failed", 401, "authentication_failed"
    ),
    "no-key": ApiError("Not logged in · Please run /login", "authentication_failed"),
    "no-credit": ApiError("Credit balance is too low", "billing_error", 400),
    "overload": ApiError("API Error: Repeated 529 Overloaded errors.", "server_error", 529, "overloaded"),
    "server-error": ApiError("API Error: 500 Internal server error.", "server_error", 500, "server_error"),
    "prompt-too-long": ApiError("Prompt is too long", "invalid_request", 400, reason="prompt_too_long"),
    "empty-reply": ApiError("API Error: The model returned an empty response.", "unknown"),
    "cut-stream": ApiError("API Error: Connection dropped (ECONNRESET).", "server_error", None, "unknown"),
}
NESTED = "Error: Claude Code cannot be launched inside another Claude Code session."


def with_reset(message: str, reset: Reset | None) -> str:
    if reset is None:
        return message
    return message.replace(f"{_USUAL_RESET} (UTC)", f"{''.join(time_of_reset(reset)).lower()} ({reset.zone or 'UTC'})")
