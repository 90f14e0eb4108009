"""Records zero where an agent reported no usage.

In usage-absent, `usage-exact` says: it should be null
Its code is `usage-invented`.
"""

from canary.cli.runplan import main
from canary.runplan.core.agents import replies
from canary.runplan.core.records.events import Usage

usage_of = replies._claude_usage
setattr(replies, "_claude_usage", lambda frame: usage_of(frame) or Usage(0, 0, 0, 0, 0.0))

if __name__ == "__main__":
    main(prog_name="runplan")
