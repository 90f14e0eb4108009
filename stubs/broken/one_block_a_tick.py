"""Takes two blocks with one timestamp for one block that came twice."""

from canary.cli.runplan import main
from canary.runplan.core.records import events
from canary.runplan.core.views.display import Display, Shown

offer = Display.offer


def offer_once(display: Display, record: events.Event) -> list[Shown]:
    if type(record) is events.TaskQuarantined and record.cause and record.log_path:
        earlier, vars(display)["block_ts"] = vars(display).get("block_ts"), record.ts
        if earlier == record.ts:
            return []
    return offer(display, record)


setattr(Display, "offer", offer_once)

if __name__ == "__main__":
    main(prog_name="runplan")
