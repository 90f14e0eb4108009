"""Records a rung again if it died between the rung and the decision."""

import msgspec

from canary.cli.runplan import main
from canary.runplan.core.context import Context
from canary.runplan.core.records import events

emit = Context.emit


def emit_unkeyed(context: Context, event: events.Event) -> events.Event:
    return emit(
        context, msgspec.structs.replace(event, key=msgspec.UNSET) if isinstance(event, events.FixRung) else event
    )


setattr(Context, "emit", emit_unkeyed)

if __name__ == "__main__":
    main(prog_name="runplan")
