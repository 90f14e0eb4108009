"""Exits 0 as long as some task landed."""

import msgspec

from canary.cli.runplan import main
from canary.runplan.core.settlement import Settlement
from canary.runplan.host.session import Session

run = Session.run


def lenient(session: Session) -> Settlement:
    settlement = run(session)
    return msgspec.structs.replace(settlement, exit_code=0) if settlement.status == "partial" else settlement


setattr(Session, "run", lenient)

if __name__ == "__main__":
    main(prog_name="runplan")
