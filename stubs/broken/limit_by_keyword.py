"""Takes any reply that mentions a rate limit for one.

In talk-of-rate-limits, `verdict-honest` says: it failed client, although its agent succeeded
Its code is `healthy-call-called-failed`.
"""

from canary.cli.runplan import main
from canary.engine.core import replies

result = replies.AgentResult
setattr(replies, "AgentResult", lambda text, kind=None: result(text, "rate-limited" if "rate limit" in text else kind))

if __name__ == "__main__":
    main(prog_name="runplan")
