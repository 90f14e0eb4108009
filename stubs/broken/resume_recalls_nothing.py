"""Does not repeat its blocks on a resume, so one that it recorded and never printed is never seen."""

from canary.cli.runplan import main
from canary.runplan.core.records import events
from canary.runplan.core.views.display import Display

offer = Display.offer
setattr(Display, "offer", lambda display, r: [] if isinstance(r, events.TaskRecalled) else offer(display, r))

if __name__ == "__main__":
    main(prog_name="runplan")
