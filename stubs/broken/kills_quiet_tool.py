"""Counts a quiet tool call as idle, and kills the agent.

In quiet-in-tool-call, `verdict-honest` says: it killed the healthy agent of build
Its code is `healthy-agent-killed`.
"""

from canary.cli.runplan import main
from canary.runplan.core.attempt import AttemptJob
from canary.runplan.core.inputs.settings import Settings

setattr(AttemptJob, "_is_stalled", lambda attempt: attempt.idle_ms >= attempt.context.settings.stall_s * 1000)
setattr(Settings, "silence_limit_s", property(lambda settings: settings.stall_s))

if __name__ == "__main__":
    main(prog_name="runplan")
