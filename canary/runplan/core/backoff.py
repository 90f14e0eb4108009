"""Brief trouble at the provider, such as an overload or a throttle. A task waits it out, at no rung's cost."""

import re
from typing import NamedTuple

from canary.runplan.core.agents.replies import Reader
from canary.runplan.core.agents.transcript import Transcript
from canary.runplan.core.records.events import FailureClass

_SERVER_ERROR = 500
_TROUBLE = re.compile(
    r"overloaded|at capacity|high (demand|load)|temporarily|(API Error:|status:?) (429|5\d\d)\b|too many requests"
    r"|stream disconnected|connection (dropped|error|refused|reset|was closed)|ECONNRESET|request timed out"
    r"|API Error: terminated|stream idle timeout",
    re.IGNORECASE,
)


class Pause(NamedTuple):
    until_ms: int  # On the monotonic clock.


def is_transient(failure_class: FailureClass, reader: Reader, transcript: Transcript) -> bool:
    """Only the CLI's own errors are read: an agent that gives up may well write of an overloaded function."""
    if failure_class == "rate-limited":
        return True
    if failure_class not in ("agent-error", "launch-failed"):
        return False
    result = reader.result
    if result is None:
        return bool(_TROUBLE.search(transcript.plain("stderr").text))
    if result.failure_class is None:
        return False
    return result.status >= _SERVER_ERROR if result.status else bool(_TROUBLE.search(result.text))
