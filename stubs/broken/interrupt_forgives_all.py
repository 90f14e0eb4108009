"""After Ctrl-C, it resumes the tasks that had failed before it too."""

from typing import Any

from canary.cli.runplan import main
from canary.runplan.core.messages import Effect, Now
from canary.runplan.core.records import events
from canary.runplan.core.step import Core

resume = Core.resume


def retry_all(core: Core, resumed: events.RunResumed, retry: list[str], now: Now, *more: Any) -> list[Effect]:
    run = core.context.run
    failed = [task.id for task in run.tasks.values() if task.block and task.block.failure_class != "interrupted"]
    return resume(core, resumed, failed if run.interrupted else retry, now, *more)


setattr(Core, "resume", retry_all)

if __name__ == "__main__":
    main(prog_name="runplan")
