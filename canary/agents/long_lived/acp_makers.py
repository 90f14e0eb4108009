"""How the three agents on ACP differ."""

from collections.abc import Callable
from typing import NamedTuple

from canary.agents.persona import Frame
from canary.agents.personas import claude_errors, gemini, opencode
from canary.agents.personas.api_errors import refusal
from canary.agents.usage_limit import Reset
from canary.spec import Failure

INTERNAL_ERROR = -32603

_AUTH_REQUIRED = -32000


class FailedTurn(NamedTuple):
    error: Frame  # The reply to the prompt.
    said: str = ""  # What comes before it, as a chunk of the agent's message.


class Maker(NamedTuple):
    name: str
    version: str
    modes: tuple[str, ...]  # It starts in the first.
    modes_that_never_ask: tuple[str, ...]
    option_ids: tuple[str, str, str]  # Once, always and never.
    unknown_session_code: int
    cost_usd: float | None  # Of one request. None: it reports no cost.
    failed: Callable[[Failure | None, str, Reset | None], FailedTurn]
    counts_cache_as_input: bool = False
    reports_last_request_only: bool = False
    works_on_without_stdin: bool = False


def _claude_fails(name: Failure | None, text: str, reset: Reset | None) -> FailedTurn:
    error = claude_errors.API_ERRORS.get(name) if name else None
    usual = claude_errors.with_reset(error.text, reset) if error else refusal(name, "", None).message
    message, kind = f"{usual} {text}".strip(), error.error if error else "unknown"
    # The cause is only in the chunk.
    if kind == "authentication_failed":
        return FailedTurn({"code": _AUTH_REQUIRED, "message": "Authentication required"}, message)
    reply = {"code": INTERNAL_ERROR, "message": f"Internal error: {message}", "data": {"errorKind": kind}}
    return FailedTurn(reply, message)


def _gemini_fails(name: Failure | None, text: str, reset: Reset | None) -> FailedTurn:
    error = refusal(name, text, reset, gemini.WHEN_CUT)
    return FailedTurn({"code": error.status or 500, "message": error.message})


def _opencode_fails(name: Failure | None, text: str, reset: Reset | None) -> FailedTurn:
    error = refusal(name, text, reset, opencode.WHEN_CUT)
    data = {"service": "session", "errorName": "APIError"}
    return FailedTurn({"code": INTERNAL_ERROR, "message": f"Internal error: {error.message}", "data": data})


CLAUDE = Maker(
    name="@agentclientprotocol/claude-agent-acp",
    version="0.101.0",
    modes=("auto", "default", "acceptEdits", "plan", "bypassPermissions"),
    modes_that_never_ask=("bypassPermissions",),
    option_ids=("allow-once", "allow-with-updates", "reject"),
    unknown_session_code=-32002,
    cost_usd=0.000606,
    failed=_claude_fails,
)
GEMINI = Maker(
    name="gemini-cli",
    version=gemini.VERSION,
    modes=("default", "autoEdit", "yolo", "plan"),
    modes_that_never_ask=("yolo",),
    option_ids=("proceed_once", "proceed_always", "cancel"),
    unknown_session_code=-32602,
    cost_usd=None,
    failed=_gemini_fails,
    counts_cache_as_input=True,
    works_on_without_stdin=True,
)
OPENCODE = Maker(
    name="OpenCode",
    version=opencode.VERSION,
    modes=("build", "plan"),
    modes_that_never_ask=(),
    option_ids=("once", "always", "reject"),
    unknown_session_code=-32602,
    cost_usd=opencode.COST_USD,
    failed=_opencode_fails,
    reports_last_request_only=True,
)
