"""Never ends the attempt during which it died."""

from typing import Any

from canary.cli.runplan import main
from canary.runplan.core.messages import Effect
from canary.runplan.core.step import Core

resume = Core.resume


def forget_attempts(core: Core, *given: Any) -> list[Effect]:
    for task in core.context.run.tasks.values():
        task.open_attempt = None
    return resume(core, *given)


setattr(Core, "resume", forget_attempts)

if __name__ == "__main__":
    main(prog_name="runplan")
