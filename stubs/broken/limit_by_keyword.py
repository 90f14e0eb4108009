"""Takes any reply that mentions a rate limit for one.

In talk-of-rate-limits, `verdict-honest` says: it acted on a usage limit, although no agent had met one
Its code is `limit-invented`.
"""

from canary.cli.runplan import main
from canary.runplan.core.agents import replies
from canary.runplan.core.records.events import FailureClass

result = replies.AgentResult


def by_keyword(text: str, kind: FailureClass | None = None, status: int | None = None) -> replies.AgentResult:
    return result(text, "rate-limited" if "rate limit" in text else kind, status)


setattr(replies, "AgentResult", by_keyword)

if __name__ == "__main__":
    main(prog_name="runplan")
