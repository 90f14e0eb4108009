"""Whether a call failed, and why."""

import re
import signal
from typing import NamedTuple

from pocket.call import Call

_QUOTED_LINES = 3
_KILLED_BY_SIGKILL = 128 + signal.SIGKILL  # As a launcher reports it of its child.
_COMPLAINT = re.compile(r"\b(error|err|fatal|panic)\b", re.IGNORECASE)
# These are matched against an error that the CLI itself reports, and never against what the model or a tool says.
_OUTAGE = re.compile(r"overloaded", re.IGNORECASE)
_KINDS_OF_ERROR = {
    "auth-failed": r"authentication_failed|401 Unauthorized|Missing environment variable|API key",
    "budget-exhausted": r"billing_error|Quota exceeded|maximum budget",
    "rate-limited": r"rate_limit|429 Too Many|hit your .*limit|Rate limit|daily quota",
}


class Failure(NamedTuple):
    kind: str
    why: str
    last_lines: tuple[str, ...] = ()

    @property
    def is_hopeless(self) -> bool:
        """No later call can do better until a person has seen to the key or the bill."""
        return self.kind in ("auth-failed", "budget-exhausted")

    @property
    def passes_with_time(self) -> bool:
        return self.kind == "rate-limited" or bool(_OUTAGE.search(self.why))


def failure_of(call: Call) -> Failure | None:
    reply, code = call.reply, call.process.returncode
    if call.stopped_for == "interrupt":
        return Failure("interrupted", "it was interrupted")
    if call.stopped_for == "time limit":
        kind = "stalled" if call.is_idle else "timeout"
        return _with_output(call, kind, "it timed out")
    if reply.succeeded is False:
        return Failure(_kind_of_error(f"{reply.error_name} {reply.text}"), reply.text or "it reported an error")
    if code != 0 and call.stopped_for != "lingering":
        return _bad_exit(call, code)
    if reply.succeeded is None:
        return _with_output(call, "reply-unmarked", "it ended without a result")
    return None


def _kind_of_error(error: str) -> str:
    return next((kind for kind, pattern in _KINDS_OF_ERROR.items() if re.search(pattern, error)), "agent-error")


def _bad_exit(call: Call, code: int) -> Failure:
    if code < 0:
        return _with_output(call, "agent-killed", f"it was killed by signal {-code}")
    if code == _KILLED_BY_SIGKILL:
        return _with_output(call, "agent-killed", f"it was killed, with exit code {code}")
    return _with_output(call, "agent-error" if call.reply.began else "launch-failed", f"it exited with code {code}")


def _with_output(call: Call, kind: str, what: str) -> Failure:
    """With no error to report, the best clue is its first complaint, or else the last thing that it wrote."""
    if not call.lines:
        return Failure(kind, what)
    clue = next((line for line in call.lines if _COMPLAINT.search(line)), call.lines[-1])
    return Failure(kind, f"{what}: {clue}", tuple(call.lines[-_QUOTED_LINES:]))
