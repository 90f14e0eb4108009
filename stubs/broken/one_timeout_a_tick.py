"""Of two agents that it stops in one tick, it remembers why only for the first."""

from canary.cli.runplan import main
from canary.runplan.core.step import Core

tick = Core._tick


def tick_with_one_reason(core: Core) -> None:
    running = [job for job in core._busy.values() if job and not job.stopped]
    tick(core)
    for job in [job for job in running if job.stopped and job.stopped.failure_class][1:]:
        job.stopped = None


setattr(Core, "_tick", tick_with_one_reason)

if __name__ == "__main__":
    main(prog_name="runplan")
